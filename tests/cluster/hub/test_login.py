"""Each way in which FreeIPA answers a login."""

import html
import re
import time
from urllib.parse import parse_qs, urlsplit

import pyotp
import pytest
from playwright.sync_api import expect

from gpudesk.adapters.freeipa.passwords import WrongLogin
from gpudesk_trial.layout import DOMAIN

LONG_AGO = {"__datetime__": "20200101000000Z"}
NEW_PASSWORD = "a new & long passphrase"


def logged_in_as(reply):
    found = re.search(r'user: "(.*?)"', reply.text)
    return found and found[1]


def assert_refused_without_a_hint(reply):
    message = html.unescape(re.search(r'class="login_error">(.*?)</p>', reply.text)[1])
    assert (reply.status_code, message, logged_in_as(reply)) == (403, str(WrongLogin()), None)


@pytest.fixture
def person(trial):
    return trial.new_person("students", in_slurm=False)


@pytest.mark.parametrize(
    ("name", "password"),
    [
        ("student1", "wrong"),
        ("nobody-at-all", "wrong"),
        ("student1", ""),
        ("", ""),
        ("a@b@c", "wrong"),
        ("-V", "wrong"),
        ("<script>alert(1)</script>", "wrong"),
        ("stüdent\n1", "wrong"),
        ("x" * 5000, "wrong"),
    ],
    ids=lambda value: value[:16],
)
def test_wrong_passwords_and_unknown_names_get_one_answer(hub, name, password):
    _, reply = hub.log_in(name, password)
    assert_refused_without_a_hint(reply)
    assert "<script>alert" not in reply.text


def test_every_spelling_of_a_name_is_one_user(trial, hub, person):
    trial.ipa("user_add_principal", person, f"alias-{person}")
    for spelling in (person, person.upper(), f"{person}@{DOMAIN.upper()}", f"alias-{person}", f" {person} "):
        assert logged_in_as(hub.log_in(spelling, trial.password(person))[1]) == person
    assert hub.api("GET", f"users/alias-{person}").status_code == 404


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


def test_an_expired_password_is_changed_under_an_alias_too(trial, hub, person):
    alias, old = f"alias-{person}", trial.password(person)
    trial.ipa_calls(
        [
            ("user_add_principal", [person, alias], {}),
            ("user_mod", [person], {"krbpasswordexpiration": LONG_AGO}),
        ]
    )
    _, reply = hub.log_in(alias, old)
    assert (urlsplit(reply.url).path, logged_in_as(reply)) == ("/hub/change-password", None)
    # FreeIPA lets nobody change a password within an hour of the last change, unless an admin made that.
    trial.ipa("user_mod", person, userpassword=old)
    fields = {"username": alias, "old": old, "new": NEW_PASSWORD, "again": NEW_PASSWORD}
    assert logged_in_as(hub.submit_form("/hub/change-password", fields)[1]) == person


def test_the_change_page_does_not_tell_which_accounts_exist(hub):
    for name in ("student2", "nobody-at-all", ""):
        fields = {"username": name, "old": "wrong", "new": NEW_PASSWORD, "again": NEW_PASSWORD}
        _, reply = hub.submit_form("/hub/change-password", fields)
        assert reply.status_code == 403
        assert str(WrongLogin()) in reply.text


def test_a_disabled_account_stays_out(trial, hub, person):
    trial.ipa("user_disable", person)
    assert_refused_without_a_hint(hub.log_in(person)[1])


def test_a_locked_account_stays_out(trial, hub, person):
    allowed_failures = int(trial.ipa("pwpolicy_show")["result"]["krbpwdmaxfailure"][0])
    # One attempt at the hub is one attempt at FreeIPA: a failure short of the limit locks nobody.
    for _ in range(allowed_failures - 1):
        hub.log_in(person, "wrong")
    assert logged_in_as(hub.log_in(person)[1]) == person
    for _ in range(allowed_failures):
        hub.log_in(person, "wrong")
    _, reply = hub.log_in(person)
    assert_refused_without_a_hint(reply)
    assert "Repeated failures lock an account for a while" in reply.text


def test_an_expired_account_stays_out(trial, hub, person):
    trial.ipa("user_mod", person, krbprincipalexpiration=LONG_AGO)
    assert_refused_without_a_hint(hub.log_in(person)[1])
    assert_refused_without_a_hint(hub.log_in(person, "wrong")[1])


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


def test_only_the_sites_groups_get_in_and_nested_ones_count(trial, hub):
    inner = f"test-class-{int(time.time())}"
    name = trial.new_person(inner, in_slurm=False)
    _, reply = hub.log_in(name)
    assert (reply.status_code, logged_in_as(reply)) == (403, None)
    assert "no group that may use this cluster" in reply.text
    trial.ipa("group_add_member", "students", group=[inner])
    try:
        trial.run("gpudesk", "policy", "apply")
        assert logged_in_as(hub.log_in(name)[1]) == name
        assert hub.api("GET", f"users/{name}").json()["groups"] == ["students"]
        assert hub.start(name)
    finally:
        trial.ipa("group_del", inner)


def test_the_admin_group_makes_hub_admins(hub):
    for name, is_admin in [("admin1", True), ("faculty1", False)]:
        session, _ = hub.log_in(name)
        assert session.get(f"{hub.trial.url}/hub/admin").ok == is_admin


def test_freeipa_is_not_trusted_under_another_certificate(trial, hub):
    stranger = trial.run("cat", "/var/lib/gpudesk/portal/tls-ca.crt")
    with trial.file(trial.site.freeipa.ca_file, stranger):
        _, reply = hub.log_in("student1")
    assert (reply.status_code, logged_in_as(reply)) == (503, None)
    assert "CERTIFICATE_VERIFY_FAILED" in trial.log("hub")
