import subprocess

import pytest
from hypothesis import settings

from gpudesk_trial import cluster
from gpudesk_trial.machines import INTERFACE
from support.hub import Hub
from support.trial import GPUDESK, Trial, gpudesk

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "trial" in item.fixturenames:
            item.add_marker("trial")
    # A switch of site is slow, so the modules for each other site run together, after the rest.
    items.sort(key=lambda item: getattr(item.module, "SITE", "") if item.get_closest_marker("trial") else "")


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
    subprocess.run([GPUDESK, "trial", "up", "--site", site], check=True, stdout=subprocess.DEVNULL)
    trial = Trial()
    yield trial
    try:
        for name in trial.made:
            Hub(trial).api("DELETE", f"users/{name}")
        trial.remove_made_people()
    finally:
        if not was_up:
            gpudesk("trial", "down")
