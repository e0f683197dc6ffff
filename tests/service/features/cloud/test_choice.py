"""Who chooses when jobs go to the cloud."""

from support.browser import look
from support.courses import DONE

SITE = "osaka"
CLOUD = {"title": "a T4", "relieves": "v100", "gpu": "v100", "nodes": ["cloud1"], "cpus": 4, "memory_gb": 15}
SECTIONS = {
    "pool": None,
    "burst": {
        "monthly_budget": 200,
        "currency": "USD",
        "commands": {step: ["/bin/true"] for step in ("start", "stop", "running")},
        "partitions": {"cloud": CLOUD | {"per_hour": 0.71}},
    },
}


def test_only_an_admin_sees_the_page_and_chooses(cluster, hub):
    cluster.check_access("choose-cloud-point", ["admin1"], ["faculty1", "student1"], point="wait")
    assert hub.page("faculty1", "cloud").status_code == 403
    assert hub.act("admin1", "cloud", "choose-cloud-point", point="pause") == DONE
    assert "no such point" in hub.act("admin1", "cloud", "choose-cloud-point", point="other")[1]
    assert "No more jobs go to the cloud" in hub.page("admin1", "audit").text


def test_the_page_is_accessible_and_fits(hub, visit):
    admin = visit("admin1")
    admin.open("/services/gpudesk/cloud")
    look(admin, "pages/admin1-cloud")
