"""Logins that need the real FreeIPA or a browser. tests/service/hub/test_login.py has the others."""

from urllib.parse import parse_qs, urlsplit

import pyotp
import pytest
from playwright.sync_api import expect

from gpudesk.adapters.freeipa.passwords import WrongLogin
from support.logins import NEW_PASSWORD, assert_refused_without_a_hint, logged_in_as


@pytest.fixture
def person(trial):
    return trial.new_person("students", in_slurm=False)


def test_wrong_passwords_and_unknown_names_get_one_answer(hub):
    odd_names = ["nobody-at-all", "a@b@c", "-V", "<script>alert(1)</script>", "stüdent\n1", "x" * 5000]
    for name, password in [
        ("student1", ""),
        ("", ""),
        *((name, "wrong") for name in ["student1", *odd_names]),
    ]:
        _, reply = hub.log_in(name, password)
        assert_refused_without_a_hint(reply)
        assert "<script>alert" not in reply.text
    assert logged_in_as(hub.log_in("student1")[1]) == "student1"


def test_a_first_password_leads_to_the_change_page_and_then_in(trial, hub, visit, person):
    trial.ipa("user_mod", person, userpassword="set-by-an-admin")
    assert_refused_without_a_hint(hub.log_in(person, "wrong")[1])
    visitor = visit()
    page = visitor.page
    visitor.log_in(person.upper(), "set-by-an-admin")
    expect(page.locator("main")).to_contain_text("has expired, or was set for you")

    def change(old, new, again):
        page.get_by_label("Current password").fill(old)
        page.get_by_label("New password", exact=True).fill(new)
        page.get_by_label("New password again").fill(again)
        page.get_by_role("button", name="Change password").click()

    change("set-by-an-admin", NEW_PASSWORD, "something else")
    expect(page.get_by_role("alert")).to_contain_text("differ")
    change("set-by-an-admin", "short", "short")
    expect(page.get_by_role("alert")).to_contain_text("too short. Choose one of at least 8 characters.")
    page.get_by_label("Authenticator code").fill("set-by-an-admin")
    change("set-by-an-admin", NEW_PASSWORD, NEW_PASSWORD)
    expect(page.get_by_role("alert")).to_contain_text("A one-time password goes into the password field")
    visitor.screenshot("change-password")
    change("wrong", NEW_PASSWORD, NEW_PASSWORD)
    expect(page.get_by_role("alert")).to_have_text(str(WrongLogin()))
    change("set-by-an-admin", NEW_PASSWORD, NEW_PASSWORD)
    expect(visitor.card("rtx2080ti")).to_be_visible()
    assert logged_in_as(hub.log_in(person, NEW_PASSWORD)[1]) == person


@pytest.mark.long
def test_a_refused_password_is_told_the_figures_of_the_persons_own_policy(trial, hub, person):
    group, old = f"strict-{person}", "Set by 1 admin, for now!"
    policy = {"cospriority": 7, "krbpwdminlength": 14, "krbpwdmindiffchars": 3, "krbminpwdlife": 2}
    trial.ipa_calls(
        [
            ("group_add", [group], {}),
            ("group_add_member", [group], {"user": [person]}),
            ("pwpolicy_add", [group], policy),
            ("user_mod", [person], {"userpassword": old}),
        ]
    )

    def change(old, new):
        fields = {"username": person, "old": old, "new": new, "again": new}
        return hub.submit_form("/hub/change-password", fields)[1].text

    try:
        assert "at least 14 characters" in change(old, "Ten chars1")
        assert "Mix at least 3 of these" in change(old, "onlysmallletersinit")
        assert f'user: "{person}"' in change(old, f"1 {NEW_PASSWORD}")
        assert "Wait for 2 h" in change(f"1 {NEW_PASSWORD}", f"2 {NEW_PASSWORD}")
    finally:
        trial.ipa("group_del", group)


def test_a_one_time_code_is_needed_and_works_once(trial, hub, person):
    _, token = trial.ipa_calls(
        [
            ("user_mod", [person], {"ipauserauthtype": ["otp"]}),
            ("otptoken_add", [], {"ipatokenowner": person, "type": "hotp"}),
        ]
    )
    codes = pyotp.HOTP(parse_qs(urlsplit(token["result"]["uri"]).query)["secret"][0])
    assert_refused_without_a_hint(hub.log_in(person)[1])
    assert logged_in_as(hub.log_in(person, code=codes.at(1))[1]) == person
    assert_refused_without_a_hint(hub.log_in(person, code=codes.at(1))[1])
    assert logged_in_as(hub.log_in(person, trial.password(person) + codes.at(2))[1]) == person

    trial.ipa("user_mod", person, userpassword="set-by-an-admin")
    fields = {"username": person, "old": "set-by-an-admin", "new": NEW_PASSWORD, "again": NEW_PASSWORD}
    assert hub.submit_form("/hub/change-password", fields)[1].status_code == 403
    split = {**fields, "old": "set-by-an-admi", "otp": "n"}
    assert hub.submit_form("/hub/change-password", split)[1].status_code == 403
    assert "is changed" in hub.submit_form("/hub/change-password", {**fields, "otp": codes.at(3)})[1].text
    assert logged_in_as(hub.log_in(person, NEW_PASSWORD, codes.at(4))[1]) == person


def test_freeipa_is_not_trusted_under_another_certificate(trial, hub):
    stranger = trial.run("cat", "/var/lib/gpudesk/portal/tls-ca.crt")
    with trial.file(trial.site.freeipa.ca_file, stranger):
        _, reply = hub.log_in("student1")
    assert (reply.status_code, logged_in_as(reply)) == (503, None)
    assert "CERTIFICATE_VERIFY_FAILED" in trial.log("hub")
