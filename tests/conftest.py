import subprocess
from contextlib import suppress

import pytest
from hypothesis import settings
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

from gpudesk_trial import cluster, foreign
from gpudesk_trial.machines import INTERFACE
from support import browser as browsers
from support.trial import GPUDESK, Trial, gpudesk

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for name in {"trial", "browser"}.intersection(item.fixturenames):
            item.add_marker(name)
    # A switch of site is slow, so the modules for each other site run together, after the rest.
    items.sort(key=lambda item: _turn(item) if item.get_closest_marker("trial") else ("",))


def _turn(item):
    """On a foreign site, the guide finds it untouched. Next come the modules that need no installed gpudesk."""
    chosen = item.callspec.params.get("site") if hasattr(item, "callspec") else None
    site = chosen if chosen in foreign.SITES else getattr(item.module, "SITE", "")
    if site not in foreign.SITES:
        return (site,)
    return site, item.path.name != "test_guide.py", not getattr(item.module, "BARE", False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """What the services and the newest notebooks said last often names the cause of a failure."""
    report = yield
    if report.failed and (trial := item.funcargs.get("trial")):
        for service in ("hub", "portal", "worker"):
            report.sections.append((f"log of the {service}", trial.log(service)[-1500:]))
        logs = INTERFACE.path("/home").glob("*/.gpudesk/logs/*.log")
        for log in sorted(logs, key=lambda log: log.stat().st_mtime)[-2:]:
            report.sections.append((f"log of job {log.stem}", log.read_text(errors="replace")[-2500:]))
    return report


@pytest.fixture(scope="session")
def trial():
    was_up = cluster.is_up()
    site = cluster.running_settings().site if was_up else "salzburg"
    bare = ["--bare"] if was_up and cluster.is_bare() else []
    subprocess.run([GPUDESK, "trial", "up", "--site", site, *bare], check=True, stdout=subprocess.DEVNULL)
    trial = Trial()
    yield trial
    try:
        trial.remove_made_people()
    finally:
        if not was_up:
            gpudesk("trial", "down")


@pytest.fixture(scope="module")
def browser():
    """Not kept for the session: Playwright's event loop would be in the way of tests that run their own."""
    with sync_playwright() as playwright:
        yield browsers.launch(playwright)


@pytest.fixture
def visit(browser, hub, request):
    """Opens a browser of its own for a person, and logs them in."""
    visitors = []

    def visit(name=None, **settings):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **settings})
        visitors.append(browsers.Visitor(context.new_page(), hub.trial))
        if name:
            visitors[-1].log_in(name)
        return visitors[-1]

    yield visit
    for number, visitor in enumerate(visitors):
        # The page may be closed, or just reloading because its server has stopped.
        with suppress(BrowserError):
            visitor.screenshot(f"last/{request.node.originalname}-{number}")
        visitor.page.context.close()
