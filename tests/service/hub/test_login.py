"""Each way in which FreeIPA answers a login."""

from urllib.parse import urlsplit

import pytest

from gpudesk.adapters.freeipa.passwords import NO_TRUSTED_ACCOUNTS, TrustedAccount, WrongLogin
from gpudesk.runtime.slurm_accounts import GROUPS_SECONDS
from gpudesk_spawner.auth.login_throttle import FAILURES_PER_NAME, WINDOW_SECONDS
from gpudesk_trial.layout import DOMAIN
from support.logins import NEW_PASSWORD, assert_refused_without_a_hint, logged_in_as, login_error

LONG_AGO = {"__datetime__": "20200101000000Z"}


@pytest.fixture
def person(cluster):
    return cluster.new_person("students", in_slurm=False)


def test_every_spelling_of_a_name_is_one_user(cluster, hub, person):
    cluster.ipa("user_add_principal", person, f"alias-{person}")
    for spelling in (person, person.upper(), f"{person}@{DOMAIN.upper()}", f"alias-{person}", f" {person} "):
        assert logged_in_as(hub.log_in(spelling, cluster.password(person))[1]) == person
    assert hub.api("GET", f"users/alias-{person}").status_code == 404


def test_an_expired_password_is_changed_under_an_alias_too(cluster, hub, person):
    alias, old = f"alias-{person}", cluster.password(person)
    cluster.ipa("user_add_principal", person, alias)
    cluster.ipa("user_mod", person, krbpasswordexpiration=LONG_AGO)
    _, reply = hub.log_in(alias, old)
    assert (urlsplit(reply.url).path, logged_in_as(reply)) == ("/hub/change-password", None)
    # FreeIPA lets nobody change a password within an hour of the last change, unless an admin made that.
    cluster.ipa("user_mod", person, userpassword=old)
    fields = {"username": alias, "old": old, "new": NEW_PASSWORD, "again": NEW_PASSWORD}
    assert logged_in_as(hub.submit_form("/hub/change-password", fields)[1]) == person


def test_the_change_page_does_not_tell_which_accounts_exist(hub):
    for name in ("student2", "nobody-at-all", ""):
        fields = {"username": name, "old": "wrong", "new": NEW_PASSWORD, "again": NEW_PASSWORD}
        _, reply = hub.submit_form("/hub/change-password", fields)
        assert reply.status_code == 403
        assert str(WrongLogin()) in reply.text


def test_a_disabled_or_expired_account_stays_out(cluster, hub):
    cluster.ipa("user_disable", "student1")
    cluster.ipa("user_mod", "student2", krbprincipalexpiration=LONG_AGO)
    for name in ("student1", "student2"):
        assert_refused_without_a_hint(hub.log_in(name)[1])
        assert_refused_without_a_hint(hub.log_in(name, "wrong")[1])


def test_a_locked_account_stays_out(cluster, hub, person):
    allowed_failures = int(cluster.ipa("pwpolicy_show")["result"]["krbpwdmaxfailure"][0])
    # One attempt at the hub is one attempt at FreeIPA: a failure short of the limit locks nobody.
    for _ in range(allowed_failures - 1):
        hub.log_in(person, "wrong")
    assert logged_in_as(hub.log_in(person)[1]) == person
    for _ in range(allowed_failures):
        hub.log_in(person, "wrong")
    _, reply = hub.log_in(person)
    assert_refused_without_a_hint(reply)
    assert "Repeated failures lock an account for a while" in reply.text


def test_a_name_with_too_many_wrong_passwords_waits_even_if_nobody_has_it(cluster, hub):
    statuses = [hub.log_in("nobody-at-all", "wrong")[1].status_code for _ in range(FAILURES_PER_NAME + 1)]
    assert statuses == [403] * FAILURES_PER_NAME + [429]
    cluster.clock.advance(WINDOW_SECONDS)
    assert_refused_without_a_hint(hub.log_in("nobody-at-all", "wrong")[1])


def test_only_the_sites_groups_get_in_and_nested_ones_count(cluster, hub):
    inner = "test-class"
    name = cluster.new_person(inner, in_slurm=False)
    _, reply = hub.log_in(name)
    assert (reply.status_code, logged_in_as(reply)) == (403, None)
    assert "no group that may use this cluster" in reply.text
    cluster.ipa("group_add_member", "students", group=[inner])
    cluster.clock.advance(GROUPS_SECONDS)
    assert logged_in_as(hub.log_in(name)[1]) == name
    assert hub.api("GET", f"users/{name}").json()["groups"] == ["students"]
    assert hub.start(name)


def test_the_admin_group_makes_hub_admins(hub):
    for name, is_admin in [("admin1", True), ("faculty1", False)]:
        session, _ = hub.log_in(name)
        assert session.get(f"{hub.trial.url}/hub/admin").ok == is_admin


def test_a_disabled_persons_cookie_leads_to_the_login_page_without_a_traceback(cluster, hub):
    session, _ = hub.log_in("student1")
    cluster.ipa("user_disable", "student1")
    cluster.clock.advance(minutes=2)
    assert urlsplit(session.get(f"{cluster.url}/hub/home").url).path == "/hub/login"
    assert "Failed to get current user" not in cluster.log("hub")


def test_people_from_a_trusted_domain_are_told_so_and_strangers_learn_of_no_account(cluster, hub, person):
    def told(name, password="a guess"):
        return login_error(hub.log_in(name, password)[1])

    trust = {"cn": ["ad.test"], "ipantflatname": ["AD"], "ipantadditionalsuffixes": ["campus.test"]}
    cluster.freeipa.directory.trusts.append(trust)
    for name in (f"{person}@AD.test", "nobody@campus.test", "ad\\nobody"):
        assert told(name) == str(TrustedAccount())
    assert NO_TRUSTED_ACCOUNTS in told(person) == told("nobody")
    # trust_find does not list a forest's child domains.
    for has_override in (True, False):
        cluster.freeipa.trusted_people["ada@lab.ad.test"] = {
            "password": "right",
            "has_override": has_override,
        }
        assert told("ada@lab.ad.test", "right") == str(TrustedAccount())
        assert told("ada@lab.ad.test") == told("nobody")
    assert logged_in_as(hub.log_in(f"{person}@{DOMAIN}", cluster.password(person))[1]) == person
