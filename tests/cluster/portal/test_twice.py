"""What is clicked twice, reloaded or opened in two tabs happens once."""

import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from support.browser import send_thrice
from support.hub import new_session

NEW_PASSWORD = "a new & long passphrase"
APPLICATION = """
[applications.rest]
title = "Rest"
description = "Does nothing for a while."
image = "base"
data_kind = "segmentation"
command = ["sleep", "600"]
"""
DONE = [("redirect", "")] * 3


def copy_of(session):
    """Another tab, whose request leaves before the first tab's reply has set a cookie."""
    tab = new_session()
    tab.cookies.update(session.cookies)
    return tab


def hidden_fields(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.text))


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


def test_two_tabs_that_start_different_notebooks_at_once_share_one(trial, hub):
    session, page = hub.log_in("student2")
    form = {"_xsrf": re.search(r'xsrf_token: "(.*?)"', page.text)[1], "profile": "rtx2080ti"}

    def start(hours):
        return copy_of(session).post(page.url, data=form | {"hours": hours}, allow_redirects=False)

    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(start, (1, 2, 1, 2)))
    assert {reply.headers.get("Location") for reply in replies} == {"/hub/spawn-pending/student2"}
    assert trial.job_of("student2")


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


def test_a_password_change_and_a_sign_in_that_come_twice_both_lead_in(trial):
    person = trial.new_person("students", in_slurm=False)
    trial.ipa("user_mod", person, userpassword="set-by-an-admin")
    change = {"username": person, "old": "set-by-an-admin", "new": NEW_PASSWORD, "again": NEW_PASSWORD}
    for path, fields in [
        ("change-password", change),
        ("login", {"username": person, "password": NEW_PASSWORD}),
    ]:
        browser, url = new_session(), f"{trial.url}/hub/{path}"
        form = hidden_fields(browser.get(url)) | fields
        with ThreadPoolExecutor(2) as threads:
            sent = [threads.submit(tab.post, url, form) for tab in (copy_of(browser), browser)]
        replies = [*(reply.result() for reply in sent), browser.post(url, form)]
        assert [f'user: "{person}"' in reply.text and reply.ok for reply in replies] == [True] * 3
