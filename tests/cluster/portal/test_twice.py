"""What is clicked twice, reloaded or opened in two tabs happens once."""

import pytest
from playwright.sync_api import expect

from support.browser import send_thrice
from support.hub import new_session
from support.tabs import copy_of

APPLICATION = """
[applications.rest]
title = "Rest"
description = "Does nothing for a while."
image = "base"
data_kind = "segmentation"
command = ["sleep", "600"]
"""
DONE = [("redirect", "")] * 3


@pytest.mark.long
def test_start_makes_one_notebook_and_every_tab_that_waits_for_it_gets_in(trial, hub, visit):
    blocker = trial.fill()
    student = visit("student1")
    assert send_thrice(student.card("rtx2080ti").get_by_role("button").first) == DONE
    tabs = [student.page, student.page.context.new_page()]
    for tab in tabs:
        tab.goto(f"{trial.url}/hub/spawn")
        expect(tab.locator("#headline")).to_contain_text("Waiting")
    assert len(trial.jobs("student1")) == 1
    trial.run("scancel", blocker)
    for tab in tabs:
        tab.wait_for_url("**/user/student1/lab**", timeout=120_000, wait_until="commit")

    for path in ("/user/student1/lab", "/services/gpudesk/messages"):
        browser = new_session()
        browser.cookies.update(
            {c.name: c.value for c in hub.log_in("student1")[0].cookies if "student1" not in c.name}
        )
        begun = [copy_of(browser).get(trial.url + path, allow_redirects=False) for _ in range(2)]
        for reply in begun:
            browser.cookies.update(reply.cookies)
        for reply in begun:
            arrived = browser.get(trial.url + reply.headers["Location"])
            assert (arrived.status_code, arrived.url) == (200, trial.url + path)


@pytest.mark.long
def test_an_application_starts_once_and_its_page_follows_it_without_losing_what_is_typed(trial, visit):
    with trial.file("/data/images/catalogue.toml", APPLICATION):
        student = visit("student4")
        student.open("/hub/applications")
        page, form = student.page, student.page.locator('[data-application="rest"]')
        assert send_thrice(form.get_by_role("button", name="Start")) == DONE
        (job,) = trial.jobs("student4")
        form.get_by_label("Hours at most").fill("3")
        page.get_by_role("link", name="Refresh").click()
        cancel = page.get_by_label(f"Cancel run {job['id']}")
        assert send_thrice(cancel) == DONE
        expect(cancel).to_have_count(0)
        expect(form.get_by_label("Hours at most")).to_have_value("3")
