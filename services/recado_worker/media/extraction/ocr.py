"""Optical character recognition, by the PP-OCR models that RapidOCR carries in its package."""

from importlib.resources import files
from typing import Any

from PIL import Image, ImageOps
from rapidocr import RapidOCR

_MAX_PIXELS = 1_200_000  # memory grows with them
_SHORTEST_EDGE = 736  # the detector would enlarge a smaller image to it, and so a thin strip to gigabytes
_MODELS = {"Det": "PP-OCRv6_det_small", "Cls": "ch_ppocr_mobile_v2.0_cls_mobile", "Rec": "PP-OCRv6_rec_small"}


class TextReader:
    def __init__(self) -> None:
        # Given by path, a model is never downloaded.
        paths = {f"{step}.model_path": str(files("rapidocr") / f"models/{name}.onnx") for step, name in _MODELS.items()}
        threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
        self._engine: Any = RapidOCR(params={"Global.log_level": "critical", **paths, **threads})

    def read(self, image: Image.Image) -> str:
        """Return the words in an image, with those of one row on one line."""
        if (pixels := image.width * image.height) > _MAX_PIXELS:
            image = ImageOps.scale(image, (_MAX_PIXELS / pixels) ** 0.5)
        canvas = Image.new("RGB", (max(image.width, _SHORTEST_EDGE), max(image.height, _SHORTEST_EDGE)), "white")
        canvas.paste(image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2))
        found = self._engine(canvas)
        text, middle = "", -1.0
        for box, words in zip(found.boxes, found.txts, strict=True) if getattr(found, "txts", None) else ():
            top, bottom = box[:, 1].min(), box[:, 1].max()
            text += (" " if top < middle < bottom else "\n") + words
            middle = (top + bottom) / 2
        return text.strip()
