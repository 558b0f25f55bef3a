"""The text of PDFs, Office and OpenDocument files, and plain text, page by page."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from recado_core.text.decoding import NotText, open_text

MAX_UNPACKED_BYTES = 256 << 20
_PDF = re.compile(rb".{0,1024}?%PDF-\d\.\d", re.DOTALL)  # some web servers put bytes before it, and viewers allow that
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_RUNS = "w:r | (w:hyperlink | w:ins | w:moveTo | w:smartTag | w:fldSimple | w:sdt/w:sdtContent)/w:r"
_WORD_MARGINS, _WORD_NOTES = re.compile(r"word/(?:header|footer)\d*\.xml"), re.compile(r"word/(?:foot|end)notes\.xml")
# Slides, OpenDocument text, and the sheets of a workbook that lacks its table of parts.
_XML_PAGES = re.compile(r"content\.xml|ppt/slides/slide\d+\.xml|xl/(?:worksheets/sheet\d+|sharedStrings)\.xml")
_FEW_CHARACTERS = 20
_SCAN_COVERS = 0.25  # of its page; a scan often has a line of real text too, such as a signature's stamp


class Unsupported(Exception):
    """Not damaged, for all we know, but locked or of a kind that cannot be read."""


class TextPart(NamedTuple):
    """A page, or a paragraph or row of one. A spreadsheet's sheets and a presentation's slides count as pages."""

    text: str
    starts_page: bool = False
    is_scan: bool = False  # the page shows more than its text says, so it needs OCR


def parts_of(file: BinaryIO, most_characters: int) -> Iterator[TextPart]:
    head = file.read(2048)
    file.seek(0)
    if _PDF.match(head):
        return _pdf_pages(file)
    if head.startswith(b"PK\3\4"):
        return _zipped_document(file)
    if head.startswith(_OLD_OFFICE):
        return _spreadsheet_rows(file)
    try:
        return iter([TextPart(page, True) for page in open_text(file).read(most_characters + 1).split("\f")])
    except NotText:
        raise Unsupported from None


def _pdf_pages(file: BinaryIO) -> Iterator[TextPart]:
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unsupported from None
        raise
    for page in document:
        # PDFium marks a hyphen at a line's end, where it has joined the word again.
        text = page.get_textpage().get_text_range().replace("\ufffe", "").replace("\x02", "")
        is_scan = False
        if sum(map(str.isalnum, text)) < _FEW_CHARACTERS:  # its words may be drawn as shapes
            is_scan = any(it.type != pdfium.raw.FPDF_PAGEOBJ_TEXT for it in page.get_objects())
        elif len(text) < 1000:
            boxes = (it.get_bounds() for it in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
            covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
            is_scan = covered > _SCAN_COVERS * page.get_width() * page.get_height()
        page.close()
        yield TextPart(text, True, is_scan)


def _zipped_document(file: BinaryIO) -> Iterator[TextPart]:
    package = ZipFile(file)
    names = package.namelist()
    folders = {name.partition("/")[0] for name in names}
    if folders.isdisjoint({"word", "xl", "ppt", "content.xml"}):
        raise Unsupported
    if sum(member.file_size for member in package.infolist()) > MAX_UNPACKED_BYTES:
        raise MemoryError
    if "word" in folders:
        margins, notes = (_xml_paragraphs(package, part) for part in (_WORD_MARGINS, _WORD_NOTES))
        return chain(filter(_has_text, margins), _word_paragraphs(file), filter(_has_text, notes))
    is_open_spreadsheet = "mimetype" in names and b"spreadsheet" in package.read("mimetype")
    if is_open_spreadsheet or any(name.startswith("xl/_rels/") for name in names):
        return _spreadsheet_rows(file)
    return _xml_paragraphs(package, _XML_PAGES)


def _has_text(part: TextPart) -> bool:
    return bool(part.text)


def _word_paragraphs(file: BinaryIO) -> Iterator[TextPart]:
    import docx

    body = docx.Document(file).element.body
    # Word records where it last broke the pages. Other programs leave only the breaks that were typed.
    is_laid_out, is_after_break = bool(body.xpath("(.//w:lastRenderedPageBreak)[1]")), False
    # The library's own walk leaves out content controls, text boxes and tracked insertions.
    for block in body.xpath("(.//w:p | .//w:tr)[not(ancestor::w:p or ancestor::w:tr)]"):
        text = " | ".join(map(_words_in, block.xpath("w:tc | w:sdt/w:sdtContent/w:tc") or [block]))
        yield TextPart(text, bool(block.xpath(".//w:lastRenderedPageBreak")) if is_laid_out else is_after_break)
        is_after_break = bool(block.xpath(".//w:br[@w:type = 'page']"))


def _words_in(element: Any) -> str:
    paragraphs = element.xpath("descendant-or-self::w:p[not(ancestor::*[local-name() = 'Fallback'])]")
    return " ".join("".join(run.text for run in paragraph.xpath(_RUNS)) for paragraph in paragraphs)


def _spreadsheet_rows(file: BinaryIO) -> Iterator[TextPart]:
    import python_calamine as calamine

    file.seek(0)
    try:
        workbook = calamine.load_workbook(file)
    except calamine.CalamineError:  # a password, or another program's file in the same container
        raise Unsupported from None
    for name in workbook.sheet_names:
        yield TextPart(name, True)
        sheet = workbook.get_sheet_by_name(name)
        for row in sheet.iter_rows() if sheet.height else ():
            if text := " | ".join(map(_cell_text, row)).rstrip(" |"):
                yield TextPart(text)


def _cell_text(value: object) -> str:
    """Write a number as a price is written, so that a search for 1.850,50 finds 1850.5."""
    if isinstance(value, float):
        return f"{value:.2f}".removesuffix(".00") if abs(value - round(value, 2)) < 1e-9 else f"{value:.10g}"
    return str(value)


def _xml_paragraphs(package: ZipFile, pages: re.Pattern[str]) -> Iterator[TextPart]:
    """Read the members with matching names, each as a page."""
    for name in sorted(filter(pages.fullmatch, package.namelist()), key=lambda name: (len(name), name)):
        yield TextPart("", True)
        for _, element in ElementTree.iterparse(package.open(name)):
            tag = element.tag.rpartition("}")[2]
            if tag in ("s", "tab", "line-break", "br", "c"):
                element.tail = f" {element.tail or ''}"
            elif tag in ("p", "h", "row", "si"):
                yield TextPart("".join(element.itertext()).strip())
                element.clear()
