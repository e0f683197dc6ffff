"""The users' pages of the manual, in the hub."""

import re
from urllib.parse import urldefrag

from playwright.sync_api import expect

from support.browser import look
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


def test_help_is_a_click_away_and_loads_nothing_from_outside(cluster, visit):
    person, asked = visit(), []
    page = person.page
    page.on("request", lambda request: asked.append(request.url))
    person.open("/hub/login")
    page.get_by_role("link", name="Help with signing in").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")

    person.log_in("student1")
    for start in ("/hub/home", "/services/gpudesk/usage"):
        person.open(start)
        page.get_by_role("link", name="Help").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Use the cluster")
    for title in ("Start a notebook", "Commands for runs"):
        page.get_by_label("Help pages").get_by_role("link", name=title).click()
        expect(page.locator("main [aria-current=page]")).to_have_text(title)
        look(person, f"help-{title.split()[0].lower()}")
    assert [url for url in asked if not url.startswith(cluster.url)] == []
