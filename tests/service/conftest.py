"""Each test gets a hub, a portal and a worker of its own. A module may set SITE, and SECTIONS of its site file."""

import pytest

from support.in_process.cluster import Cluster
from support.in_process.hub import Hub


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        for service in ("hub", "portal", "worker"):
            report.sections.append((f"log of the {service}", cluster.log(service)[-2500:]))
    return report


@pytest.fixture
def cluster(request):
    module = request.module
    with Cluster(getattr(module, "SITE", "salzburg"), **getattr(module, "SECTIONS", {})) as cluster:
        yield cluster
        assert not cluster.logs.crashes()


@pytest.fixture
def hub(cluster):
    return Hub(cluster)
