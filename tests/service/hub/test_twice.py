"""What is clicked twice, reloaded or opened in two tabs happens once."""

import re
from concurrent.futures import ThreadPoolExecutor

from support.hub import new_session
from support.tabs import copy_of

NEW_PASSWORD = "a new & long passphrase"


def hidden_fields(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page.text))


def test_two_tabs_that_start_different_notebooks_at_once_share_one(cluster, hub):
    session, page = hub.log_in("student2")
    form = {"_xsrf": re.search(r'xsrf_token: "(.*?)"', page.text)[1], "profile": "rtx2080ti"}

    def start(hours):
        return copy_of(session).post(page.url, data=form | {"hours": hours}, allow_redirects=False)

    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(start, (1, 2, 1, 2)))
    assert {reply.headers.get("Location") for reply in replies} == {"/hub/spawn-pending/student2"}
    assert cluster.job_of("student2")


def test_a_password_change_and_a_sign_in_that_come_twice_both_lead_in(cluster, hub):
    person = cluster.new_person("students", in_slurm=False)
    cluster.ipa("user_mod", person, userpassword="set-by-an-admin")
    change = {"username": person, "old": "set-by-an-admin", "new": NEW_PASSWORD, "again": NEW_PASSWORD}
    for path, fields in [
        ("change-password", change),
        ("login", {"username": person, "password": NEW_PASSWORD}),
    ]:
        browser, url = new_session(), f"{cluster.url}/hub/{path}"
        form = hidden_fields(browser.get(url)) | fields
        with ThreadPoolExecutor(2) as threads:
            sent = [threads.submit(tab.post, url, form) for tab in (copy_of(browser), browser)]
        replies = [*(reply.result() for reply in sent), browser.post(url, form)]
        assert [f'user: "{person}"' in reply.text and reply.ok for reply in replies] == [True] * 3
