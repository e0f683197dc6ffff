"""These tests run on the trial cluster. If it cannot be started, they fail."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import sync_playwright

from support import browser as browsers
from support.hub import Hub
from support.trial import SHORT_TIMERS


@pytest.fixture(scope="module", autouse=True)
def site(trial, request):
    """Each module finds the cluster empty, and leaves it so."""
    trial.switch_to(getattr(request.module, "SITE", "salzburg"))
    Hub(trial).empty_cluster()
    yield
    Hub(trial).empty_cluster()


@pytest.fixture(scope="session")
def hub(trial):
    return Hub(trial)


@pytest.fixture(autouse=True)
def empty_cluster(hub, request):
    """So does each test, unless its module sets SHARES_JOBS and starts notebooks for all its tests."""
    if getattr(request.module, "SHARES_JOBS", False):
        yield
        return
    hub.empty_cluster()
    yield
    hub.empty_cluster()


@pytest.fixture(scope="module")
def browser():
    """Not kept for the session: Playwright's event loop would be in the way of tests that run their own."""
    with sync_playwright() as playwright:
        yield browsers.launch(playwright)


@pytest.fixture
def visit(browser, trial, request):
    """Opens a browser of its own for a person, and logs them in."""
    visitors = []

    def visit(name=None, **settings):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **settings})
        visitors.append(browsers.Visitor(context.new_page(), trial))
        if name:
            visitors[-1].log_in(name)
        return visitors[-1]

    yield visit
    for number, visitor in enumerate(visitors):
        # The page may be closed, or just reloading because its server has stopped.
        with suppress(BrowserError):
            visitor.screenshot(f"last/{request.node.originalname}-{number}")
        visitor.page.context.close()


@pytest.fixture
def no_worker(trial):
    """For tests that change Slurm's accounting by hand, which the worker would put back."""
    with trial.without("worker"):
        yield


@pytest.fixture(scope="module")
def quick_hub(trial, site):
    """The hub with shorter timers, for modules that mostly wait for them."""
    patches = [f"patch('gpudesk_spawner.{name}', {value}).start()" for name, value in SHORT_TIMERS.items()]
    with trial.hub_setting("\n".join(["from unittest.mock import patch", *patches])):
        yield
