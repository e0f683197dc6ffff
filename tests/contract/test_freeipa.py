"""What the service tests rely on FreeIPA for."""

import asyncio
from datetime import UTC, datetime

import pytest

from gpudesk.adapters.freeipa import provisioning
from gpudesk.adapters.freeipa.accounts import NewAccount
from gpudesk.adapters.freeipa.password_policy import AgainstPolicy
from gpudesk.adapters.freeipa.passwords import PasswordExpired, Passwords, WrongLogin
from gpudesk.adapters.freeipa.people import People
from gpudesk.adapters.freeipa.provisioning import Provisioning
from gpudesk.adapters.freeipa.session import BATCH, Session
from gpudesk.core.errors import NotAllowed

LONG_AGO = {"__datetime__": "20200101000000Z"}
JUNE, JULY = datetime(2090, 6, 1, tzinfo=UTC), datetime(2090, 7, 1, tzinfo=UTC)
run = asyncio.run


@pytest.fixture
def passwords(systems):
    return Passwords(systems.site.freeipa, systems.adapters.freeipa)


@pytest.fixture
def people(systems):
    return People(systems.site.freeipa, systems.adapters.freeipa, systems.clock)


@pytest.fixture
def worker(systems):
    return Provisioning(systems.site.freeipa, systems.adapters.freeipa, systems.clock)


def outcome(passwords, name, password):
    try:
        return run(passwords.log_in(name, password))
    except NotAllowed as refusal:
        return type(refusal)


def test_every_spelling_logs_in_until_the_account_is_disabled_or_expires(systems, passwords, people):
    name = systems.new_person("a password")
    systems.admin.call("user_add_principal", name, f"alias-{name}")
    for spelling in (name.upper(), f"{name}@CLUSTER.TEST", f"alias-{name}"):
        assert outcome(passwords, spelling, "a password") == run(people.true_name(spelling)) == name
    assert outcome(passwords, name, "wrong") is outcome(passwords, "nobody-at-all", "wrong") is WrongLogin

    systems.admin.call("user_disable", name)
    assert (outcome(passwords, name, "a password"), run(people.get(name)).disabled) == (WrongLogin, True)
    systems.admin.call("user_enable", name)
    assert run(people.get(name)).is_active
    systems.admin.call("user_mod", name, krbprincipalexpiration=LONG_AGO)
    assert (outcome(passwords, name, "a password"), run(people.get(name)).is_active) == (WrongLogin, False)
    systems.admin.call("user_del", name)
    assert run(people.get(name)) is None


def test_a_password_that_was_set_must_be_changed_within_the_policy(systems, passwords, people):
    name = systems.new_person()
    systems.admin.call("user_mod", name, userpassword="set-by-an-admin")
    assert outcome(passwords, name, "set-by-an-admin") is PasswordExpired
    with pytest.raises(WrongLogin):
        run(passwords.change(name, "wrong", "a new & long passphrase"))
    with pytest.raises(AgainstPolicy, match="too short"):
        run(passwords.change(name, "set-by-an-admin", "short"))
    run(passwords.change(name, "set-by-an-admin", "a new & long passphrase"))
    assert outcome(passwords, name, "a new & long passphrase") == name
    with pytest.raises(AgainstPolicy, match="Too soon"):
        run(passwords.change(name, "a new & long passphrase", "another long passphrase"))
    policy = run(people.password_policy(name))
    assert [policy[key] for key in ("krbpwdminlength", "krbpwdmaxfailure")] == [["8"], ["6"]]


def test_six_wrong_passwords_lock_an_account_and_five_do_not(systems, passwords):
    name = systems.new_person("a password")
    for failures, expected in [(5, name), (6, WrongLogin)]:
        assert {outcome(passwords, name, "wrong") for _ in range(failures)} == {WrongLogin}
        assert outcome(passwords, name, "a password") == expected


def test_groups_hold_their_members_and_nested_ones_count(systems, people, worker):
    name, foreign, course = systems.new_person(), systems.new_group("course-"), systems.new_group("course-")
    systems.admin.call("group_add", foreign)
    with pytest.raises(NotAllowed, match="did not make"):
        run(worker.ensure_group(foreign))
    assert (
        run(worker.ensure_group(course))
        == run(worker.ensure_group(course))
        == systems.adapters.accounts.gid_of(course)
    )

    assert run(worker.change_members(course, [name.upper(), "nobody-at-all"], ["student1"])) == {
        "nobody-at-all": provisioning.NO_ACCOUNT
    }
    run(worker.nest(course, "enrolled", True))
    assert (
        run(people.get(name)).groups
        == run(worker.accounts([name]))[name].groups
        == {"ipausers", course, "enrolled"}
    )
    assert run(people.groups_of_members(["enrolled", course, "no-such-group"]))[name] == {"enrolled", course}
    run(worker.nest(course, "enrolled", False))

    many = {f"student{number}" for number in range(1, provisioning.FEW_MEMBERS + 2)}
    assert run(worker.change_members(course, many, [name])) == {}
    assert (run(worker.members(course)), run(people.get(name)).groups) == (many, {"ipausers"})


def test_the_worker_makes_corrects_and_resets_only_the_accounts_of_courses(systems, passwords, worker):
    new, old = systems.new_name(), systems.new_person()
    wanted = [NewAccount(login, "Jörg", "王", None, "first-Pass-1") for login in (new, old)]
    made = run(worker.add_accounts("ml", wanted, JUNE))
    account = made[new]
    assert (account.made_for, account.full_name, account.email, account.expires) == (
        "ml",
        "Jörg 王",
        None,
        JUNE,
    )
    assert (account.has_one_time_password, account.has_other_rights, "taken" in made[old]) == (
        True,
        False,
        True,
    )

    assert run(worker.set_expiry([new, old], JULY)) == {old: provisioning.NOT_OURS}
    run(worker.correct_account(new, f"{new}@example.edu", ("Mia", "Holm")))
    run(worker.correct_account(new, f"{new}@example.edu", None))
    found = run(worker.accounts_by_email([f"{new}@EXAMPLE.edu", f"{old}@cluster.test", "nobody@example.edu"]))
    assert [[(each.full_name, each.expires) for each in all_of] for all_of in found.values()] == [
        [("Mia Holm", JULY)],
        [("A B", None)],
        [],
    ]
    run(worker.reset_password(new, "second-Pass-2"))
    assert [outcome(passwords, new, each) for each in ("first-Pass-1", "second-Pass-2")] == [
        WrongLogin,
        PasswordExpired,
    ]


def test_the_hubs_account_can_read_every_name_of_a_trusted_domain(systems, people):
    systems.add_trust(cn="ad.test", ipantflatname="AD", ipantadditionalsuffixes="campus.test")
    assert run(people.trusted_domains()) == {"ad.test", "ad", "campus.test"}


def test_look_ups_at_the_same_time_share_requests_and_each_gets_its_own_answer(systems, people, monkeypatch):
    async def ask_together():
        return await asyncio.gather(*map(people.get, names))

    sizes, send = [], Session.batch
    monkeypatch.setattr(Session, "batch", lambda self, calls: sizes.append(len(calls)) or send(self, calls))
    names = ["student1", "nobody-at-all", "faculty1"] * 20
    assert [one and one.name for one in run(ask_together())] == ["student1", None, "faculty1"] * 20
    assert sizes == [1, BATCH, 59 - BATCH]
