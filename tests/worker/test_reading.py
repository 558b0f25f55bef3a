import random
import zipfile
from io import BytesIO

import pytest
from PIL import Image

from recado_core.storage.paths import scaled_image_path
from recado_worker.media.extraction import images, parser
from tests.support.documents import encoded, pdf, word_document, workbook, zip_of
from tests.support.media import GARDEN, hosted, sha256
from tests.support.samples import ANA, GROUP


def zipped(name, megabytes):
    buffer = BytesIO()
    with (
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as file,
    ):
        for _ in range(megabytes):
            file.write(bytes(2**20))
    return buffer.getvalue()


@pytest.fixture
def read(db, wa, pipeline):
    def read(content, media_type="document", **claims):
        db.store(event := hosted(wa, content, media_type, claims=claims))
        pipeline.ask(event)
        pipeline.work(2)  # its download and its extraction, but no OCR
        pipeline.transcribe()
        return pipeline.media(event)

    return read


def test_a_groups_photo_is_fetched_only_when_asked_and_moves_no_cursor(db, wa, pipeline):
    db.store(photo := hosted(wa, encoded(Image.new("RGB", (40, 30)), "JPEG"), "image", chat=GROUP, sender=ANA))
    change = db.value("SELECT change FROM message")
    assert (pipeline.work(), pipeline.media(photo).status) == (0, "unasked")
    pipeline.ask(photo)
    pipeline.work(2)
    assert (pipeline.media(photo).status, db.value("SELECT change FROM message")) == ("image", change)


def test_a_large_photo_is_scaled_to_fit_upright_and_without_its_metadata(pipeline, read):
    exif = Image.Exif()
    exif[0x0112] = 6  # taken on its side
    noise = Image.frombytes("RGB", (2000, 1500), random.Random(1).randbytes(9_000_000))
    path = scaled_image_path(pipeline.settings, read(encoded(noise, "JPEG", exif=exif), "image").sha256)
    scaled = Image.open(BytesIO(path.read_bytes()))
    assert path.stat().st_size <= images.MAX_BYTES and scaled.height > scaled.width > 600 and not scaled.getexif()


def test_a_clear_sticker_is_shown_on_white(pipeline, read):
    media = read(encoded(Image.new("RGBA", (64, 64)), "WEBP"), "image")
    with Image.open(scaled_image_path(pipeline.settings, media.sha256)) as scaled:
        assert (scaled.format, scaled.getpixel((5, 5))) == ("JPEG", (255, 255, 255))


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: pdf("Orçamento das calhas"), "Orçamento das calhas"),
        (lambda: pdf("Boleto", password=""), "Boleto"),
        (lambda: b"\xef\xbb\xbf\r\n<!-- banco -->" + pdf("Boleto"), "Boleto"),
        (word_document, "Calhas Sul\nOrçamento\ncalhas | R$ 900\nPrazo: dez dias"),
        (lambda: "\ufeffitem;preço\r\ncalha;900\r\n".encode(), "item;preço\ncalha;900"),
        (lambda: pdf("Um", "", "Três"), "Um\f\fTrês"),
        (workbook, "dez\napto 204 | 1850.50 | 2026-12-30\n101 | 1600\fvazia"),
        (
            lambda: zip_of({"xl/worksheets/sheet1.xml": "<w><row><c><t>204</t></c><c><t>aberto</t></c></row></w>"}),
            "204 aberto",
        ),
        (lambda: zip_of({f"ppt/slides/slide{n}.xml": f"<s><p>T<t>{n}</t></p></s>" for n in (10, 2)}), "T2\fT10"),
        (lambda: zip_of({"content.xml": "<d><h>Ata</h><p>dois<s/>votos</p></d>"}), "Ata\ndois votos"),
    ],
)
def test_a_document_gives_its_text_whatever_it_is_called(pipeline, read, make, text):
    media = read(content := make(), file_name="../../x.exe", mime="image/png")
    assert (media.status, media.text, media.is_cut) == ("document", text, False)
    assert pipeline.files() == [sha256(content).hex()]


def test_a_very_long_document_is_cut_and_says_so(read):
    media = read(b"palavra " * 130_000)
    assert media.is_cut and len(media.text) == pytest.approx(parser.MAX_CHARACTERS, abs=1)


def test_audio_sent_as_a_document_is_transcribed(read):
    assert "garden" in read(GARDEN, mime="application/octet-stream").text


@pytest.mark.parametrize(
    ("make", "media_type", "status"),
    [
        (lambda: b"%PDF-1.7 and no more", "document", "failed"),
        (lambda: pdf("Segredo", password="secret"), "document", "unsupported"),
        (lambda: zipped("word/document.xml", 300), "document", "failed"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(5000), "document", "unsupported"),
        (lambda: zipped("photos/1.raw", 1), "document", "unsupported"),
        (lambda: random.Random(1).randbytes(5000), "document", "unsupported"),
        (lambda: encoded(Image.new("1", (12_000, 12_000)), "PNG"), "image", "failed"),
        (lambda: b"\xff\xd8\xff and no more", "image", "failed"),
        (lambda: b"words in place of a photo", "image", "failed"),
    ],
)
def test_bombs_and_files_that_are_not_what_they_claim_end_cleanly(db, read, make, media_type, status):
    media = read(make(), media_type)
    assert (media.status, media.text, db.rows("SELECT FROM job WHERE kind <> 'erase'")) == (status, None, [])


def test_a_document_passed_off_as_a_voice_note_stays_readable_where_it_is_a_document(read):
    content = pdf("Contrato")
    assert (read(content, "audio").status, read(content).text) == ("failed", "Contrato")
