"""Every page in each role's menu, in a browser: on a desk and on a phone, in light and in dark."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from support.assignments import Assignment
from support.browser import faults_of
from support.courses import DONE
from support.in_process.courses import Course

HELP = "mailto:gpu-help@example.edu"
SECTIONS = {"pages": {"help": HELP}}


@pytest.fixture
def course(cluster, hub):
    """On a cluster with something on each page."""
    course = Course(hub, "faculty1", title="Machine learning")
    course.enrol("student1", "student2", "student3")
    Assignment(course).hand_in("student2")
    assert (
        hub.act("faculty1", "projects", "create-project", name="lab", title="Scans", members="student1")
        == DONE
    )
    cluster.shell("faculty1", "mkdir projects/lab/scans")
    folder = f"{cluster.site.storage.shared}/projects/lab/scans"
    scans = {
        "name": "scans",
        "folder": folder,
        "description": "Segmented abdominal scans",
        "groups": "project-lab",
    }
    assert hub.act("faculty1", "data", "register-data-set", **scans) == DONE
    wish = {"gpu_hours": 10, "reason": "My thesis is due", "last_day": cluster.today()}
    assert hub.act("student1", "exceptions", "ask-exception", **wish) == DONE
    day = f"{datetime.fromtimestamp(cluster.clock.time() + 3 * 86400):%Y-%m-%d}"
    window = {"start": f"{day}T08:00", "end": f"{day}T12:00", "reason": "New disks"}
    assert hub.act("admin1", "maintenance", "book-maintenance", **window) == DONE
    hub.refusal("student1", hours=999, profile="rtx2080ti")
    hub.start("student1")
    hub.stop("student1")
    hub.start("student2", profile=f"{course.name}:rtx2080ti-share")
    cluster.fill(gpus=6)
    cluster.sbatch("faculty2", "--gres=gpu:4")
    cluster.ipa("user_disable", "student9")
    cluster.clock.advance(minutes=2)
    return course


def test_each_page_is_accessible_and_fits(course, visit):
    visitor, seen = visit(), set()
    visitor.open("/hub/login")
    visitor.page.get_by_label("Username").fill("nobody")
    visitor.page.get_by_role("button", name="Sign in").click()
    faults = faults_of(visitor, "pages/login")
    further = {
        "student1": [
            "/hub/spawn",
            "/hub/change-password",
            "/hub/people/admin1",
            "/hub/nothing",
            "/services/gpudesk/audit?",
        ],
        "faculty1": [
            f"/services/gpudesk/{course.path}{below}" for below in ("", "/sheet-1", "/sheet-1/student2")
        ],
        "admin1": [
            "/hub/people/student1",
            "/services/gpudesk/cluster?",
            "/services/gpudesk/exceptions?",
            "/services/gpudesk/usage?",
        ],
    }
    further["faculty1"].append("/services/gpudesk/data?edit=scans")
    for name, paths in further.items():
        person = visit(name)
        assert person.page.locator("nav.navbar").bounding_box()["height"] < 70
        menu = person.page.locator("#thenavbar .me-auto a").evaluate_all(
            "links => links.map((a) => a.pathname)"
        )
        for path in (path for path in [*menu, *paths] if path not in seen):
            seen.add(path)
            person.open(path)
            if path in menu:
                marked = person.page.locator("#thenavbar [aria-current=page]").evaluate_all(
                    "links => links.map((a) => a.pathname)"
                )
                faults += [f"{path} is not marked"] * (marked != [path])
            faults += faults_of(
                person, f"pages/{name}-{path.strip('/?').rpartition('/')[2].partition('?')[0]}"
            )
    assert not faults, "\n".join(faults)
    assert len(seen) > 25


def test_a_notebook_is_started_by_keyboard_alone(hub, visit):
    person = visit()
    page, keys = person.page, person.page.keyboard
    person.open("/")
    expect(page.get_by_label("Username")).to_be_focused()
    keys.type("student1")
    keys.press("Tab")
    keys.type(f"{hub.trial.password('student1')}\n")
    page.wait_for_url("**/hub/spawn")
    person.tab_to(page.get_by_role("button", name="GPUs"))
    keys.press("Enter")
    person.tab_to(page.get_by_role("link", name="Usage"))
    keys.press("Escape")
    person.tab_to(person.card("rtx2080ti").locator("button[type=submit]").first)
    keys.press("Enter")
    hub.until_ready("student1")


def test_ask_the_administrator_leads_to_the_help_address(hub, visit):
    person = visit("admin1")
    person.open("/hub/spawn")
    expect(person.page.locator("main").get_by_role("link", name="Ask the administrator")).to_have_attribute(
        "href", HELP
    )


def test_a_file_far_too_large_is_named_as_such_and_a_data_set_can_be_edited(course, visit, tmp_path):
    person = visit("faculty1")
    page = person.page
    with (tmp_path / "class.csv").open("wb") as file:
        file.truncate(200 * 10**6)
    person.open(f"/services/gpudesk/{course.path}")
    field = page.get_by_label("A file from your learning platform")
    field.set_input_files(tmp_path / "class.csv")
    assert "200 MB, and the limit is 5 MB" in field.evaluate("field => field.validationMessage")

    person.open("/services/gpudesk/data")
    page.get_by_role("link", name="Edit scans").click()
    page.get_by_label("Description").fill("Corrected")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("[data-data-set=scans]")).to_contain_text("Corrected")
    expect(page.locator("[data-data-set=scans]")).to_contain_text("Scans")


def test_a_sites_logo_and_light_colour_are_on_the_hubs_and_the_portals_pages(cluster, visit, tmp_path):
    (logo := tmp_path / "logo.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="900" height="90"><rect width="900" height="90"/></svg>'
    )
    cluster.change_site(pages={"logo": str(logo), "colour": "#ffd200"})
    person = visit("faculty1")
    for path in ("/hub/spawn", "/services/gpudesk/projects"):
        person.open(path)
        assert person.page.locator(".jpy-logo").evaluate("logo => logo.naturalWidth") == 900
        button = person.page.locator("main :is(.btn-primary, .btn-jupyter)").first
        expect(button).to_have_css("background-color", "rgb(255, 210, 0)")
        expect(button).to_have_css("color", "rgb(0, 0, 0)")
        assert not faults_of(person, f"pages/own-look-{path.rpartition('/')[2]}")
