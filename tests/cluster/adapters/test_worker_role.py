"""What the worker can do in FreeIPA, and what FreeIPA itself keeps it from doing."""

import json
import secrets
from types import SimpleNamespace

import pytest

from gpudesk.adapters.freeipa import provisioning, worker_role
from gpudesk_trial import freeipa
from gpudesk_trial.layout import DOMAIN

# A copy of the role under another name and account, so that the trial's own worker is not disturbed.
PRELUDE = """
import asyncio, functools, json, sys, tempfile
from datetime import UTC, datetime
from types import SimpleNamespace
from gpudesk.adapters.freeipa import worker_role as role
from gpudesk.adapters.freeipa.accounts import NewAccount
from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.adapters.freeipa.passwords import Passwords
from gpudesk.adapters.freeipa.provisioning import Provisioning
from gpudesk.core.errors import Refusal
from gpudesk.app.site import load_site

n, passwords = json.load(sys.stdin, object_hook=lambda values: SimpleNamespace(**values))
role.ROLE, role.PERMISSION_PREFIX = n.worker, n.worker + " - "
file = tempfile.NamedTemporaryFile("w")
print(passwords.worker, file=file, flush=True)
settings = load_site().freeipa.model_copy(update={"worker_account": n.worker, "worker_password_file": file.name})
worker, logins = Provisioning(settings), Passwords(settings)
JUNE, JULY = datetime(2090, 6, 1, tzinfo=UTC), datetime(2090, 7, 1, tzinfo=UTC)

@functools.cache
def connect(name, password):
    connection = Connection(settings, 60)
    connection.login(name, password)
    return connection

def admin(method, name, **options):
    return connect("admin", passwords.admin).call(method, name, **options)["result"]

def ensure_role(*arguments):
    return role.ensure_role(connect("admin", passwords.admin), n.worker, *arguments)

def outcome(step):
    try:
        result = eval(step)
        return asyncio.run(result) if asyncio.iscoroutine(result) else result
    except Refusal as refusal:
        return type(refusal).__name__

def plain(value):
    return sorted(value) if isinstance(value, set | frozenset) else getattr(value, "__dict__", str(value))

print(json.dumps([outcome(step) for step in sys.argv[1:]], default=plain))
"""
NEVER = {"__datetime__": "20991231000000Z"}
PERSON = {"givenname": "A", "sn": "B"}


def batch(calls):
    return [{"method": method, "params": [[name], options]} for method, name, options in calls]


@pytest.fixture(scope="module")
def n():
    """Names: `old` and `foreign` are the site's own, and the worker makes `new` and `course`."""
    tag = f"test-{secrets.token_hex(3)}"
    plain = {name: f"{tag}-{name}" for name in ("worker", "old", "new", "enrolled", "spare")}
    return SimpleNamespace(**plain, course=f"course-{tag}", foreign=f"course-{tag}-site")


@pytest.fixture(scope="module")
def run(trial, n):
    """Evaluates each expression inside the trial. A refusal gives the name of its class."""
    passwords = {"admin": freeipa.ADMIN_PASSWORD.read_text(), "worker": secrets.token_hex(8)}

    def run(*steps):
        return json.loads(trial.python(PRELUDE, *steps, stdin=json.dumps([vars(n), passwords])))

    site = [
        ("user_add", n.worker, {**PERSON, "userpassword": passwords["worker"]}),
        ("user_mod", n.worker, {"krbpasswordexpiration": NEVER}),
        ("user_add", n.old, {**PERSON, "mail": [f"{n.old}@a.test", f"{n.old}@B.test"]}),
        ("group_add", n.foreign, {}),
    ]
    trial.ipa("batch", *batch(site))
    try:
        *_, added = run(
            "ensure_role(n.enrolled, True)",
            "worker.ensure_group(n.course)",
            "worker.add_accounts('ml', [NewAccount(n.new, 'Jörg', '王', None, 'first-Pass-1')], JUNE)",
        )
        assert added[n.new]["made_for"] == "ml", added
        yield run
    finally:
        made = [("user_del", name) for name in (n.worker, n.old, n.new, n.spare)]
        made += [("group_del", name) for name in (n.enrolled, n.foreign, n.course, n.spare, f"{n.course}-2")]
        made += [(method, n.worker) for method in ("role_del", "privilege_del", "sudorule_del")]
        made += [
            ("permission_del", f"{n.worker} - {p.name}")
            for p in worker_role.permissions("", n.enrolled, True)
        ]
        trial.ipa("batch", *batch((method, name, {}) for method, name in made))


def test_the_trials_worker_holds_this_role_and_nothing_else(trial):
    entry = trial.ipa("user_show", trial.site.freeipa.worker_account)["result"]
    held = {key: value for key, value in entry.items() if key.startswith("memberof")}
    assert held == {"memberof_group": ["ipausers"], "memberof_role": [worker_role.ROLE]}


@pytest.mark.long
def test_a_class_is_set_up_and_a_second_time_changes_nothing(run, n):
    steps = [
        "worker.ensure_group(n.course)",
        "worker.ensure_group(n.foreign)",
        "worker.change_members(n.course, [n.new, n.old.upper(), n.spare], ['student1'])",
        "worker.nest(n.course, n.enrolled, True)",
        "worker.set_expiry([n.new, n.old], JULY)",
        "worker.members(n.course)",
        "worker.accounts([n.new, n.spare, '*', ''])",
    ]
    results = run(*steps, *steps)
    assert results[: len(steps)] == results[len(steps) :]
    _, foreign, problems, _, expiry_problems, members, accounts = results[: len(steps)]
    assert foreign == "NotAllowed"
    assert problems == {n.spare: provisioning.NO_ACCOUNT}
    assert expiry_problems == {n.old: provisioning.NOT_OURS}
    assert members == [n.new, n.old]
    (new,) = accounts.values()
    assert (new["full_name"], new["email"], new["expires"]) == ("Jörg 王", None, "2090-07-01 00:00:00+00:00")
    assert set(new["groups"]) == {"ipausers", n.course, n.enrolled}


@pytest.mark.long
def test_existing_accounts_are_found_and_never_changed(run, n):
    few = [f"{n.old}@b.TEST", "*@a.test", ""]
    *found, added, reset = run(
        f"worker.accounts_by_email({few})",
        f"worker.accounts_by_email({few} + [f'{{number}}@a.test' for number in range(300)])",
        "worker.add_accounts('ml', [NewAccount(x, 'A', 'B', None, 'x') for x in (n.old, 'daemon')], JUNE)",
        "worker.reset_password(n.old, 'x')",
    )
    for accounts in found:
        assert {key: [a["name"] for a in value] for key, value in accounts.items() if value} == {
            few[0]: [n.old]
        }
    assert "taken" in added[n.old] and "reserved" in added["daemon"]
    assert reset == "NotAllowed"


@pytest.mark.long
def test_a_reset_ends_a_lock_out_but_is_refused_once_the_account_has_rights(run, n):
    _, _, login, status, *_, accounts, reset = run(
        "admin('user_mod', n.new, setattr='krbloginfailedcount=99')",
        "worker.reset_password(n.new, 'second-Pass-2')",
        "logins.log_in(n.new, 'second-Pass-2')",
        "admin('user_show', n.new, all=True)",
        "admin('sudorule_add', n.worker)",
        "admin('sudorule_add_user', n.worker, user=n.new)",
        "worker.accounts([n.new])",
        "worker.reset_password(n.new, 'third-Pass-3')",
    )
    assert (login, status["krbloginfailedcount"]) == ("PasswordExpired", ["0"])
    assert (accounts[n.new]["has_other_rights"], reset) == (True, "NotAllowed")


def test_freeipa_itself_refuses_everything_else(run, n):
    group, user = {"description": worker_role.GROUP_MARK}, {**PERSON, "userclass": worker_role.ACCOUNT_MARK}
    admins = {"addattr": f"memberof=cn=admins,cn=groups,cn=accounts,dc={DOMAIN.replace('.', ',dc=')}"}
    calls = [
        ("group_add", n.spare, group),
        ("group_add", f"{n.course}-2", {}),
        *[("group_add", f"{n.course}-2", group | more) for more in ({"gidnumber": 4242}, admins)],
        ("group_mod", n.foreign, group),
        ("group_del", n.course, {}),
        *[("group_add_member", name, {"user": n.new}) for name in (n.foreign, "faculty", "admins")],
        ("user_add", n.spare, PERSON),
        *[("user_add", n.spare, user | more) for more in ({"uidnumber": 4242}, {"gidnumber": 4242}, admins)],
        ("user_mod", n.old, {"userclass": worker_role.ACCOUNT_MARK}),
        ("user_mod", n.old, {"userpassword": "taken-Over-1"}),
        ("user_mod", n.old, {"krbprincipalexpiration": NEVER}),
        ("user_unlock", n.old, {}),
        ("user_mod", n.new, {"loginshell": "/bin/sh"}),
        ("user_del", n.new, {}),
    ]
    (replies,) = run(f"connect(n.worker, passwords.worker).call('batch', *{batch(calls)})['results']")
    for call, reply in zip(calls, replies, strict=True):
        assert "Insufficient access" in str(reply["error"] or reply.get("failed")), call


@pytest.mark.long
def test_the_role_follows_its_arguments(run, n):
    same, _, added, nested = run(
        "ensure_role(n.enrolled, True)",
        "ensure_role(n.foreign, False)",
        "worker.add_accounts('ml', [NewAccount(n.spare, 'A', 'B', None, 'x')], JUNE)",
        "worker.nest(n.course, n.foreign, True)",
    )
    assert (same, added, nested) == ([], {n.spare: provisioning.NOT_PERMITTED}, None)
