"""The users' pages of the manual, in the hub."""

import re
from urllib.parse import urldefrag

from support.hub import new_session

HELP = "/hub/help/"


def get(cluster, path):
    """Without signing in."""
    return new_session().get(cluster.url + path, timeout=30)


def test_every_link_anchor_and_picture_works_without_signing_in(cluster):
    replies, waiting, links = {}, {HELP}, set()
    while waiting:
        path = waiting.pop()
        reply = replies[path] = get(cluster, path)
        assert reply.status_code == 200, path
        if path.endswith(".png"):
            assert (reply.headers["Content-Type"], reply.content[:4]) == ("image/png", b"\x89PNG")
            continue
        for link in re.findall(
            r'(?:href|src)="([^"]*)"', reply.text.partition("<main")[2].partition("</main>")[0]
        ):
            target, anchor = urldefrag(link)
            assert not target or target.startswith(HELP), (path, link)
            links.add((target or path, anchor))
        waiting = {target for target, _ in links} - replies.keys()
    assert {
        HELP + page for page in ("teach/book-a-lab", "reference/glossary", "images/queue.png")
    } <= replies.keys()
    assert not [
        (path, anchor) for path, anchor in links if anchor and f'id="{anchor}"' not in replies[path].text
    ]


def test_nothing_else_is_served(cluster):
    others = [
        "administer/install",
        "use/sign-in.md",
        "images/cost.png",
        "images/..%2F..%2Fpyproject.toml",
        "%00",
    ]
    for address in others:
        reply = get(cluster, HELP + address)
        assert (reply.status_code, "Help has no such page" in reply.text) == (404, True), address
