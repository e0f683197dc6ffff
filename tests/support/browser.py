"""A person at a browser."""

import os
import shutil
from functools import cache
from pathlib import Path

from playwright.sync_api import expect

from gpudesk_trial.layout import inside
from gpudesk_trial.machines import run_once
from gpudesk_trial.sources import share_with_root

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SCREENSHOTS = Path(__file__).parents[2] / "test-results"
expect.set_options(timeout=45_000)
AXE = "axe-core@4.11.0"
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]
OFF_THE_SCREEN = """() => [...document.querySelectorAll("main :is(.btn, .badge, td, input, select)")]
  .filter((node) => node.checkVisibility() && node.getBoundingClientRect().right > innerWidth + 1)
  .map((node) => node.outerHTML.slice(0, 80))"""


def launch(playwright):
    chromium = os.environ.get("GPUDESK_CHROMIUM") or shutil.which("chromium")
    assert chromium, "Install Debian's chromium, or name another in GPUDESK_CHROMIUM."
    only_loopback = "--host-resolver-rules=MAP *hub.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"
    return playwright.chromium.launch(executable_path=chromium, args=[*QUIET, only_loopback])


@cache
def axe_source():
    """Installed with the trial's npm, as the host may have none."""
    script = inside(f"/opt/{AXE}/node_modules/axe-core/axe.min.js")
    if not script.exists():
        run_once("npm", "install", f"--prefix=/opt/{AXE}", "--cache=/tmp/npm", AXE, online=share_with_root())
    return script.read_text()


class Visitor:
    def __init__(self, page, trial):
        self.page, self.trial, self.url = page, trial, trial.url
        page.set_default_timeout(60_000)

    def open(self, path):
        self.page.goto(self.url + path)

    def log_in(self, name, password=None):
        self.open("/")
        self.page.get_by_label("Username").fill(name)
        self.page.get_by_label("Password:").fill(password or self.trial.password(name))
        self.page.get_by_role("button", name="Sign in").click()
        self.page.wait_for_url(lambda url: "/hub/login" not in url)

    def go_to(self, title):
        """By the menu."""
        link = self.page.locator("#thenavbar").get_by_role(
            "link", name=title, exact=True, include_hidden=True
        )
        if not link.is_visible():
            link.locator("xpath=ancestor::li[contains(@class, 'dropdown')]/button").click()
        link.click()

    def card(self, profile):
        return self.page.locator(f'form[data-profile="{profile}"]')

    def launch(self, profile, **choices):
        for name, value in choices.items():
            self.card(profile).locator(f'select[name="{name}"]').select_option(str(value))
        self.card(profile).locator("button[type=submit]").first.click()

    def until_in_lab(self):
        self.page.wait_for_url("**/user/*/**lab**", timeout=120_000)
        expect(self.page.locator("#jp-main-dock-panel")).to_be_visible()
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def stop_server(self):
        self.open("/hub/home")
        # The button does nothing until require.js has fetched the page's script.
        self.page.wait_for_function("window.jQuery?._data(document.getElementById('stop'), 'events')?.click")
        self.page.get_by_role("button", name="Stop My Server").click()

    def run_cell(self, code):
        """In a new last cell of the open notebook. Returns the cell's output."""
        notebook = self.page.locator(".jp-NotebookPanel:visible")
        count = notebook.locator(".jp-Cell").count()
        notebook.locator(".jp-Notebook-footer").click()
        cell = notebook.locator(".jp-Cell").nth(count)
        cell.locator(".cm-content").fill(code)
        self.page.keyboard.press("Control+Enter")
        return cell.locator(".jp-OutputArea")

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")

    def accessibility_violations(self, *within, tags=None):
        self.page.evaluate(f"() => {{ const define = undefined; {axe_source()} }}")
        found = self.page.evaluate(
            "([within, tags]) => axe.run(within.length ? within : document, tags ? { runOnly: tags } : {})",
            [list(within), tags],
        )
        return [(rule["id"], node["html"][:120]) for rule in found["violations"] for node in rule["nodes"]]

    def tab_to(self, locator):
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if locator.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"the Tab key never reaches {locator}")

    def open_notebook(self, hub, user, name="work.ipynb", server=""):
        """A new, empty notebook in a server that is running."""
        base = f"/user/{user}/{server}".rstrip("/")
        metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        content = {"cells": [], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
        hub.request(
            "PUT", f"{base}/api/contents/{name}", json={"type": "notebook", "content": content}
        ).raise_for_status()
        if "/hub/" not in self.page.url and "/user/" in self.page.url:
            # Leaving JupyterLab while it loads now and then costs the next page a connection in the proxy.
            self.until_in_lab()
        self.open(f"{base}/lab/tree/{name}?reset")
        self.until_in_lab()
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("Idle")

    def toast(self, text):
        return self.page.locator(".Toastify__toast", has_text=text)


def faults_of(person, name):
    """In dark on a phone, then in light on a desk. It leaves a screenshot of each."""
    page, found = person.page, []
    for scheme, width in [("dark", 390), ("light", 1280)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("html")).to_have_attribute("data-bs-theme", scheme)
        # Colours fade from one theme to the other, and axe must not measure them halfway.
        page.screenshot(path=SCREENSHOTS / f"{name}-{scheme}.png", full_page=True, animations="disabled")
        faults = [*person.accessibility_violations(tags=WCAG), *page.evaluate(OFF_THE_SCREEN)]
        faults += ["too wide"] * (page.evaluate("document.documentElement.scrollWidth") > width)
        found += [f"{name} at {width}: {fault}" for fault in faults]
    return found


def look(person, name):
    faults = faults_of(person, name)
    assert not faults, "\n".join(faults)


SEND_THRICE = """async (button) => {
  const send = async () => {
    const body = new URLSearchParams(new FormData(button.form, button));
    const reply = await fetch(button.form.getAttribute("action") ?? "", { method: "POST", body, redirect: "manual" });
    return [reply.status || "redirect", await reply.text()];
  };
  return [...await Promise.all([send(), send()]), await send()];
}"""


def send_thrice(button):
    """The button's form, past the page's own guard: twice at once, as by a double click, then as by a reload.

    Returns each reply's status, or "redirect", and its text.
    """
    return [tuple(reply) for reply in button.evaluate(SEND_THRICE)]
