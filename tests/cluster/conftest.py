"""These tests run on the trial cluster. If it cannot be started, they fail."""

import pytest

from gpudesk_trial import foreign
from support.hub import Hub
from support.trial import SHORT_TIMERS


def pytest_generate_tests(metafunc):
    """Under --long, a module for the site foreign that sets EVERY_SLURM runs on the other versions too."""
    if getattr(metafunc.module, "EVERY_SLURM", False):
        sites = [
            pytest.param(name, marks=[pytest.mark.long] if release else [])
            for name, release in foreign.SITES.items()
        ]
        metafunc.parametrize("site", sites, indirect=True, scope="module")


@pytest.fixture(scope="module", autouse=True)
def site(trial, request):
    """Each module finds the cluster empty, and leaves it so."""
    name = getattr(request, "param", getattr(request.module, "SITE", "salzburg"))
    trial.switch_to(name, bare=getattr(request.module, "BARE", False))
    Hub(trial).empty_cluster()
    trial.resume_nodes_with_slow_kills()
    yield name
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
