"""The manual's links lead somewhere, and its example of a check is the tested one."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDERS = (".github", "benchmarks", "docs", "examples", "fixtures", "matrix", "src", "suites")
FILES = sorted(
    {
        path.resolve()
        for folder in FOLDERS
        for path in (CHECKOUT / folder).rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(CHECKOUT / folder).parts)
    }
    | {path for path in CHECKOUT.iterdir() if path.is_file()}
    | {CHECKOUT / "reports/compatibility.md"}
)
#: The Markdown files under src/ are templates.
PAGES = [path for path in FILES if path.suffix == ".md" and CHECKOUT / "src" not in path.parents]
SOURCES = [path for path in FILES if path.suffix in (".py", ".toml", ".yml", ".ini", ".js")]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = (child for token in parse(page) for child in token.children or ())
    return [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]


def anchors(page):
    """The ids that GitHub gives the headings, and those that the page sets in HTML."""
    tokens = parse(page)
    headings = (tokens[n + 1] for n, each in enumerate(tokens) if each.type == "heading_open")
    titles = ("".join(child.content for child in each.children) for each in headings)
    slugs = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
    return slugs | set(re.findall(r'<a (?:id|name)="([^"]+)"', page.read_text("utf-8")))


def resolves(link, page):
    url = urlsplit(link)
    target = page.parent / unquote(url.path) if url.path else page
    has_anchor = url.fragment and target.suffix == ".md"
    return target.exists() and (not has_anchor or url.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_relative_links_and_anchors_resolve(page):
    relative = (link for link in links(page) if not urlsplit(link).scheme)
    assert [link for link in relative if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    pages = {f"docs/{page.name}" for page in (CHECKOUT / "docs").glob("*.md")}
    assert pages <= set(links(CHECKOUT / "README.md"))


def test_the_pages_that_comments_name_exist():
    named = [
        (source, link)
        for source in SOURCES
        for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", source.read_text("utf-8"))
    ]
    assert named
    assert [each for each in named if not resolves(each[1], CHECKOUT / "README.md")] == []


def test_the_development_page_shows_the_example_check_verbatim():
    files = [path.read_text("utf-8") for path in (CHECKOUT / "examples/new_check").glob("*.py")]
    shown = [each.content for each in parse(CHECKOUT / "docs/development.md")]
    assert len(files) == 2
    assert [text for text in files if text not in shown] == []
