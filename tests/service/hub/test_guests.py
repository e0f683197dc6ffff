"""Who can be invited into a notebook, and when that ends."""

import re

import pytest

from support.courses import DONE


@pytest.fixture
def send(cluster, hub):
    """The form of student1, who is in a project with student2 and faculty1 and has a notebook."""
    members = {"name": "scans", "title": "P", "members": "student1 student2"}
    assert hub.act("faculty1", "projects", "create-project", **members) == DONE
    hub.start("student1")
    session, _ = hub.log_in("student1")
    page = cluster.until(lambda: "Invite<" in (text := session.get(f"{cluster.url}/hub/home").text) and text)
    assert re.findall(r"<option>(\w+)", page) == ["faculty1", "student2"]
    xsrf = re.search(r'name="_xsrf" value="(.*?)"', page)[1]
    return lambda **fields: session.post(f"{cluster.url}/hub/guests", {"_xsrf": xsrf, **fields})


def is_invited(hub, name):
    return "Enter the notebook of student1" in hub.home(name)


def test_a_member_is_invited_once_and_can_be_put_out(cluster, hub, send):
    for _ in range(2):
        assert "End the invitation of student2" in send(guest="student2", invite="on").text
    assert hub.page("student2", "messages").text.count("student1 invited student2") == 1
    cluster.clock.advance(30)
    assert is_invited(hub, "student2") and not is_invited(hub, "faculty1")
    assert "End the invitation" not in send(guest="student2").text
    assert not is_invited(hub, "student2")


def test_nobody_else_is_invited_and_no_token_invites(hub, send):
    for guest in ("student3", "student1", "nobody", "", "STUDENT2", "<b>"):
        assert send(guest=guest, invite="on").status_code == 403
    assert send(guest="student2", invite="on", server="other").status_code == 400
    wish = {"guest": "student2", "invite": "on"}
    assert hub.request("POST", "/hub/guests", hub.token("student1"), data=wish).status_code == 403
    assert not is_invited(hub, "student2")


@pytest.mark.parametrize(
    "change",
    [
        lambda hub: hub.act("faculty1", "projects", "remove-members", name="scans", members="student2"),
        lambda hub: hub.act("faculty1", "projects", "remove-members", name="scans", members="student1"),
        lambda hub: hub.act("faculty1", "projects", "close-project", name="scans"),
        lambda hub: (hub.stop("student1"), hub.start("student1")),
    ],
    ids=["the guest leaves", "the owner leaves", "the project closes", "the notebook ends"],
)
def test_the_invitation_ends_with_the_membership_or_the_notebook(cluster, hub, send, change):
    assert send(guest="student2", invite="on").ok and is_invited(hub, "student2")
    change(hub)
    cluster.until(lambda: not hub.api("GET", "users/student2/shared").json()["items"], seconds=30)
