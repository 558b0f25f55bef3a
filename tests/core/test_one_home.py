"""Rules and names that have one home in the source."""

import re
from collections import Counter
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_SOURCES = {
    str(path.relative_to(_ROOT)): path.read_text()
    for folder in ("services", "shared")
    for path in (_ROOT / folder).rglob("*")
    if path.suffix in (".py", ".sql", ".html") and "migrations" not in path.parts
}


def files_with(pattern):
    return {Path(name).name for name, text in _SOURCES.items() if re.search(pattern, text)}


def test_only_the_identifier_modules_know_the_syntax_of_an_address():
    syntax = r"""@(lid|g\.us|s\.whatsapp\.net)\b|(partition|split)\(["']@|split_part\(\S+ '@'"""
    assert files_with(syntax) == {"identifiers.py", "05_addresses.sql"}


def test_only_one_module_normalises_unicode_since_that_can_take_quadratic_time():
    assert files_with(r"unicodedata\.normalize") == {
        "characters.py",
        "vocabulary.py",
    }  # the latter, a speech model's tokens


def test_no_class_name_is_defined_twice():
    names = Counter(name for text in _SOURCES.values() for name in re.findall(r"(?m)^class (\w+)", text))
    assert [name for name, count in names.items() if count > 1] == []
