"""Photos and PDF pages as images, and as JPEGs that a model can see and every client can carry."""

from io import BytesIO
from typing import BinaryIO

from PIL import Image, ImageOps

MAX_BYTES = 500_000  # under 700 kB as base64
LONGEST_EDGE = 1600  # WhatsApp's own for photos; models scale larger ones down anyway
MAX_PIXELS = 60_000_000  # as decoded, and a JPEG is decoded at a fraction of its size
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "AVIF")
_QUALITIES = (85, 70, 55)


def load(file: BinaryIO) -> Image.Image:
    """Decode a photo: scaled to fit, upright, on white, and without the original's metadata."""
    Image.MAX_IMAGE_PIXELS = None  # counted below, after the draft
    image: Image.Image = Image.open(file, formats=_FORMATS)
    shrink = min(1, LONGEST_EDGE / max(image.size))
    image.draft("RGB", (max(1, int(image.width * shrink)), max(1, int(image.height * shrink))))
    if image.width * image.height > MAX_PIXELS:
        raise MemoryError
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_EDGE, LONGEST_EDGE))
    image = ImageOps.exif_transpose(image)
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    return flat


def render_page(file: BinaryIO, number: int) -> Image.Image:
    """Draw a PDF's page, counted from 1."""
    import pypdfium2 as pdfium

    page = pdfium.PdfDocument(file)[number - 1]
    image: Image.Image = page.render(scale=LONGEST_EDGE / max(page.get_size())).to_pil()
    return image.convert("RGB")


def as_jpeg(image: Image.Image) -> bytes:
    while True:
        for quality in _QUALITIES:
            encoded = BytesIO()
            image.save(encoded, "JPEG", quality=quality)
            if encoded.tell() <= MAX_BYTES:
                return encoded.getvalue()
        image = ImageOps.scale(image, 0.75)
