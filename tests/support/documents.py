"""Invented photos and documents."""

from datetime import date
from io import BytesIO
from zipfile import ZipFile

import docx
import openpyxl
import pypdf
from PIL import Image, ImageDraw, ImageFont


def encoded(image, kind, **options):
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def pdf(*pages, password=None):
    """Each page is a text, or an image for a scan."""
    writer, buffer = pypdf.PdfWriter(), BytesIO()
    for page in pages:
        writer.append(BytesIO(_text_page(page) if isinstance(page, str) else encoded(page, "PDF")))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(buffer)
    return buffer.getvalue()


def _text_page(words):
    stream = "BT /F 10 Tf 14 TL 20 800 Td " + " ".join(f"({line}) Tj T*" for line in words.splitlines()) + " ET"
    return f"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R
    /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>>> endobj
4 0 obj <</Length {len(stream)}>> stream
{stream}
endstream endobj
trailer <</Root 1 0 R/Size 5>>
startxref
0
%%EOF""".encode("cp1252")


def picture(*lines, size=(700, 700)):
    image = Image.new("RGB", size, "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((40, 50 + 70 * number), line, "black", ImageFont.load_default(40))
    return image


def zip_of(members):
    with ZipFile(buffer := BytesIO(), "w") as package:
        for name, content in members.items():
            package.writestr(name, content)
    return buffer.getvalue()


def workbook():
    book, buffer = openpyxl.Workbook(), BytesIO()
    book.active.title = "dez"
    book.active.append(["apto 204", 1850.5, date(2026, 12, 30)])
    book.active.append([101, 1600])
    book.create_sheet("vazia")
    book.save(buffer)
    return buffer.getvalue()


def word_document():
    document, buffer = docx.Document(), BytesIO()
    document.sections[0].header.paragraphs[0].text = "Calhas Sul"
    document.add_paragraph("Orçamento")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("calhas", "R$ 900"), strict=True):
        cell.text = text
    inserted = document.add_paragraph("Prazo: ").add_run("dez dias").element
    tracked = docx.oxml.OxmlElement("w:ins")
    inserted.addprevious(tracked)
    tracked.append(inserted)
    document.save(buffer)
    return buffer.getvalue()
