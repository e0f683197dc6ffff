"""Which of the portal's pages are open to whom. In every service test, the portal can only read its database."""

import re

import pytest
import sqlalchemy as sa

from gpudesk.core import database
from support.in_process.cluster import Cluster
from support.in_process.hub import Hub

OF_ALL = {"cluster", "data", "messages", "usage"}
OF_ADMINS = {"audit", "cost", "projects", "exceptions", "help-desk", "leavers", "maintenance"}
PAGES = OF_ALL | OF_ADMINS | {"cloud", "courses", "grants", "team"}
OPEN_TO = {
    "salzburg": {
        "student1": {"exceptions"},
        "instructor1": {"courses", "exceptions"},
        "faculty1": {"courses", "projects", "exceptions"},
        "admin1": OF_ADMINS | {"courses"},
    },
    "stars": {
        "student1": {"exceptions"},
        "approver1": {"grants"},
        "member1": {"grants", "projects", "team", "exceptions"},
        "admin1": OF_ADMINS | {"grants", "team"},
    },
}


@pytest.mark.parametrize("site", OPEN_TO)
def test_the_menu_lists_the_pages_that_open_and_the_others_are_refused(site):
    with Cluster(site) as cluster:
        hub = Hub(cluster)
        for user, own in OPEN_TO[site].items():
            statuses = {page: hub.page(user, page).status_code for page in PAGES}
            assert statuses == {page: 200 if page in OF_ALL | own else 403 for page in PAGES}, user
            menu = set(re.findall(r'href="/services/gpudesk/([\w-]+)"', hub.page(user, "messages").text))
            assert menu == OF_ALL | own, user
        assert {hub.request("GET", f"/services/gpudesk/{page}").status_code for page in PAGES} == {403}
        assert not cluster.logs.crashes()


def test_the_portal_finds_the_database_healthy_though_it_cannot_write(cluster, hub):
    with (
        pytest.raises(sa.exc.OperationalError, match="readonly"),
        cluster.portal.engine.begin() as connection,
    ):
        database.try_writing(connection)
    assert hub.request("GET", "/services/gpudesk/health").json() == {
        "ok": True,
        "checks": dict.fromkeys(("slurm", "database", "freeipa", "worker"), True),
    }
