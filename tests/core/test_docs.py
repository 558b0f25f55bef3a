"""The manual's links, and the files that it names."""

import re

from tests.support.project import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *(CHECKOUT / "docs").rglob("*.md")]


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, path, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / path if path else page).exists()
        or (anchor and anchor not in anchors_in(target))
    ]
    assert broken == []


def test_every_source_file_that_is_named_exists():
    folders = ("services", "shared", "tests", "deploy")
    files = [f"/{path.relative_to(CHECKOUT)}" for folder in folders for path in (CHECKOUT / folder).rglob("*.*")]
    named = {name for page in PAGES for name in re.findall(r"`([\w/]+\.(?:py|sql))`", page.read_text())}
    assert len(named) > 20
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
