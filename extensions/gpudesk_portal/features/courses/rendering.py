"""A student's file as a page that can do nothing. As a program, it renders the notebook on its standard input."""

import asyncio
import base64
import html
import mimetypes
import resource
import sys

from gpudesk.core.processes import output_of

# `sandbox` gives it an origin of its own and no scripts or forms. It may load nothing, so it tells nobody of a visit.
POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
SECONDS, MOST_MEMORY = 30, 2**31
MOST_TEXT_BYTES = 1_000_000
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
PAGE = '<!doctype html><html lang="en"><meta charset="utf-8"><title>A file</title><body style="background: #fff">{}'
AT_ONCE = asyncio.Semaphore(2)


async def as_page(name: str, content: bytes) -> bytes:
    if name.endswith(".ipynb"):
        return await _notebook(content) or _page("<p>This cannot be shown as a notebook. Download it.</p>")
    if (kind := mimetypes.guess_type(name)[0]) in PICTURES:
        return _page(
            f'<img alt="" style="max-width: 100%" src="data:{kind};base64,{base64.b64encode(content).decode()}">'
        )
    if b"\0" in content or len(content) > MOST_TEXT_BYTES:
        return _page("<p>This file is not text, or is too long to show. Download it.</p>")
    return _page(f'<pre style="white-space: pre-wrap">{html.escape(content.decode(errors="replace"))}</pre>')


def _page(body: str) -> bytes:
    return PAGE.format(body).encode()


async def _notebook(content: bytes) -> bytes:
    """In a process apart, as its Markdown can take any amount of time and memory. Empty if that fails."""
    async with AT_ONCE:
        return await output_of([sys.executable, "-I", __file__], content, SECONDS)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    import nbformat
    from nbconvert import HTMLExporter

    notebook = nbformat.reads(sys.stdin.buffer.read().decode(), as_version=4)  # type: ignore[no-untyped-call]
    exporter = HTMLExporter(exclude_anchor_links=True)  # type: ignore[no-untyped-call]
    sys.stdout.buffer.write(exporter.from_notebook_node(notebook)[0].encode(errors="replace"))


if __name__ == "__main__":
    main()
