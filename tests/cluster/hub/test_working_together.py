"""A member of a common project works in someone's notebook until that is taken back."""

import pytest
from playwright.sync_api import expect

from support.browser import look
from support.courses import DONE, new_name
from support.waiting import until


@pytest.mark.long
def test_a_guest_enters_from_their_home_page_and_is_put_out(trial, hub, visit):
    name = new_name("p")
    assert hub.act("faculty1", "projects", "create-project", name=name, title="P", members="student2") == DONE
    try:
        hub.start("faculty1", profile="cpu")
        owner, guest = visit("faculty1"), visit("student2")
        owner.open("/hub/home")
        owner.page.get_by_label("A member of your projects").select_option("student2")
        look(owner, "invite-a-member")
        owner.page.get_by_role("button", name="Invite", exact=True).dblclick()
        expect(owner.page.get_by_role("button", name="End the invitation of student2")).to_have_count(1)
        guest.open("/hub/home")
        look(guest, "invited")
        guest.page.get_by_role("link", name="Enter the notebook of faculty1").click()
        guest.page.get_by_role("button", name="Authorize").click()
        guest.until_in_lab()
        owner.page.get_by_role("button", name="End the invitation of student2").click()
        until(lambda: not guest.page.goto(f"{trial.url}/user/faculty1/api/contents?{new_name()}").ok, every=1)
    finally:
        hub.act("faculty1", "projects", "close-project", name=name)
