"""The users' pages of the manual as HTML, by their address below /hub/help/."""

import posixpath
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.treeprocessors import Treeprocessor

from gpudesk.app.pages import HELP

DOCS = Path(__file__).parent / "bundled"
# These are served, and so is each page that they link to. Their order is the menu's.
INDEXES = ("use/index", "teach/index")


@dataclass(frozen=True)
class Page:
    url: str
    section: str
    title: str
    html: str


@dataclass(frozen=True)
class Help:
    pages: dict[str, Page]
    pictures: dict[str, bytes]


class _Links(Treeprocessor):
    """Points links and pictures at the hub. A link to a page that is not served becomes plain text."""

    def __init__(self, address: str, served: frozenset[str]) -> None:
        self._address, self._served = address, served
        self.title = ""
        self.pages: list[str] = []
        self.pictures: list[str] = []

    def run(self, root: Element) -> None:
        self.title = "".join(next(root.iter("h1")).itertext())
        for link in root.iter("a"):
            target = urlsplit(link.attrib["href"])
            if not target.scheme and target.path:
                self.pages.append(page := self._resolve(target.path).removesuffix(".md"))
                if page in self._served:
                    link.set("href", target._replace(path=HELP + page).geturl())
                else:
                    link.tag, link.attrib = "span", {}
        for picture in root.iter("img"):
            self.pictures.append(path := self._resolve(picture.attrib["src"]))
            picture.set("src", HELP + path)
        for scrolling in (*root.iter("table"), *root.iter("pre")):
            scrolling.set("tabindex", "0")

    def _resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self._address), path))


def _render(address: str, served: frozenset[str] = frozenset()) -> tuple[str, _Links]:
    markdown, links = Markdown(extensions=["fenced_code", "tables", "toc"]), _Links(address, served)
    # After the step that makes links and pictures, whose priority is 20.
    markdown.treeprocessors.register(links, "links", 10)
    return markdown.convert((DOCS / f"{address}.md").read_text(encoding="utf-8")), links


@cache
def read_help() -> Help:
    listed = [page for index in INDEXES for page in (index, *_render(index)[1].pages)]
    found = Help({}, {})
    for address in sorted(dict.fromkeys(listed), key=lambda address: address.startswith("reference/")):
        html, links = _render(address, frozenset(listed))
        found.pages[address] = Page(HELP + address, posixpath.dirname(address).title(), links.title, html)
        found.pictures.update({path: (DOCS / path).read_bytes() for path in links.pictures})
    return found
