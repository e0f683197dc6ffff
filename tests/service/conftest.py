"""Each test gets a hub, a portal and a worker of its own.

A module may set SITE, SECTIONS of its site file, and the SERVICES that its tests without `hub` need.
"""

import pytest

from support.in_process.cluster import Cluster
from support.in_process.hub import Hub

ALL = ("worker", "portal", "hub")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        for service in ("hub", "portal", "worker"):
            report.sections.append((f"log of the {service}", cluster.log(service)[-2500:]))
    return report


@pytest.fixture
def sections(request):
    return getattr(request.module, "SECTIONS", {})


@pytest.fixture
def cluster(request, sections):
    wishes = vars(request.module)
    # Without the hub and the portal, a test starts in a third of the time.
    services = ALL if "hub" in request.fixturenames else wishes.get("SERVICES", ALL)
    with Cluster(wishes.get("SITE", "salzburg"), services, **sections) as cluster:
        yield cluster
        assert not cluster.logs.crashes()


@pytest.fixture
def hub(cluster):
    return Hub(cluster)
