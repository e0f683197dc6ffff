"""These tests run on the trial cluster. If it cannot be started, they fail."""

import pytest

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
