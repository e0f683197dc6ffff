"""The worker's socket and dispatch, with a feature made for the purpose. The peers' uids are real."""

import asyncio
import os
import pwd
import sqlite3
import tempfile
from contextlib import closing
from types import SimpleNamespace

import pytest

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.site import load_site
from gpudesk.app.worker import listener
from gpudesk.core import database, deployment
from gpudesk.core.forms import Form
from gpudesk.runtime import hooks, worker_client
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.worker import Action, Worker
from gpudesk.runtime.worker_client import Answer, ask_worker

UIDS = {"gpudesk-portal": 70001, "gpudesk-hub": 70002, "ada": 70003, "gone": 70004}
STRANGER = 70005


class Accounts(UnixAccounts):
    def by_name(self, name):
        return pwd.struct_passwd((name, "", UIDS[name], UIDS[name], "", "", ""))

    def by_uid(self, uid):
        return self.by_name({number: name for name, number in UIDS.items()}[uid])


class Which(Form):
    name: str = ""
    hangs: bool = False


@pytest.fixture
async def rig(monkeypatch):
    done, release = [], asyncio.Event()

    async def act(worker, actor, form: Which):
        done.append(form.name)
        if form.hangs:
            await release.wait()
        return Answer(200, "Done.", [actor.name, actor.is_admin])

    async def person(name):
        return Person(name, 1, frozenset(), False, None) if name == "ada" else None

    actions = {
        "change": Action(act, ("course {name}",)),
        "stop": Action(act),
        "borrow": Action(act, asked_by="commands"),
        "samples": Action(act, asked_by="services"),
    }
    monkeypatch.setattr(hooks.ACTIONS, "of", lambda site: [actions])
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)  # noqa: PTH101
        site = load_site("salzburg")
        # Longer than the address of a socket may be.
        site = site.model_copy(
            update={"hub": site.hub.model_copy(update={"state_folder": f"{top}/{'x' * 120}"})}
        )
        deployment.socket_folder(site).mkdir(parents=True)
        deployment.folder_of(site, "worker").mkdir()
        deployment.database_file(site).touch()
        worker = Worker(site, Adapters(accounts=Accounts()))
        worker.people = SimpleNamespace(get=person)
        database.migrate(worker.engine)
        async with await listener.listen(worker) as server:
            yield SimpleNamespace(site=site, done=done, release=release, server=server)
            release.set()


async def as_uid(uid, work):
    """The kernel notes who connects, which the work does in its first step."""
    task = asyncio.ensure_future(work)
    os.seteuid(uid)
    try:
        await asyncio.sleep(0)
    finally:
        os.seteuid(0)
    return await task


async def hold(rig, name):
    task = asyncio.create_task(ask_worker(rig.site, "change", {"name": name, "hangs": True}))
    while name not in rig.done:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    return task


@pytest.mark.parametrize(
    ("peer", "action", "user", "expected"),
    [
        (0, "change", "", ["(administrator)", True]),
        (0, "change", "ada", ["ada", False]),
        (UIDS["gpudesk-portal"], "change", "ada", ["ada", False]),
        (UIDS["gpudesk-hub"], "change", "ada", ["ada", False]),
        (UIDS["gpudesk-portal"], "change", "(administrator)", 403),
        (UIDS["gpudesk-portal"], "change", "", 403),
        (UIDS["gpudesk-portal"], "change", "gone", 403),
        (UIDS["gpudesk-portal"], "samples", "", ["(gpudesk)", False]),
        (UIDS["ada"], "borrow", "", ["ada", False]),
        (UIDS["ada"], "borrow", "ada", 403),
        (UIDS["ada"], "change", "", 403),
        (UIDS["ada"], "samples", "", 403),
        (UIDS["gone"], "borrow", "", 403),
        (STRANGER, "borrow", "", 503),
        (0, "unknown", "", 400),
    ],
)
async def test_the_kernel_says_who_asks(rig, peer, action, user, expected):
    answer = await as_uid(peer, ask_worker(rig.site, action, {}, user))
    assert (answer.result or answer.status) == expected
    assert len(rig.done) == isinstance(expected, list)


async def test_a_slow_change_holds_up_only_changes_to_the_same_thing(rig):
    slow = await hold(rig, "ml")
    behind = asyncio.create_task(ask_worker(rig.site, "change", {"name": "ml"}))
    assert (await ask_worker(rig.site, "change", {"name": "other"})).status == 200
    assert (await ask_worker(rig.site, "stop", {"name": "stop"})).status == 200
    assert rig.done == ["ml", "other", "stop"]
    rig.release.set()
    assert [answer.status for answer in await asyncio.gather(slow, behind)] == [200, 200]


async def test_a_request_whose_asker_has_given_up_is_never_carried_out(rig, monkeypatch):
    slow = await hold(rig, "ml")
    with monkeypatch.context() as patch:
        patch.setattr(worker_client, "TURN_SECONDS", 0.3)
        assert await ask_worker(rig.site, "change", {"name": "ml"}) == worker_client.WORKER_IS_BUSY
    rig.release.set()
    await slow
    await ask_worker(rig.site, "change", {"name": "ml"})
    assert rig.done == ["ml", "ml"]


async def test_a_request_that_has_begun_is_not_called_undone(rig, monkeypatch):
    monkeypatch.setattr(worker_client, "ANSWER_SECONDS", 0.1)
    assert await (await hold(rig, "ml")) == worker_client.NO_ANSWER


async def test_without_a_worker_nothing_is_changed(rig):
    rig.server.close()
    assert await ask_worker(rig.site, "stop", {}, "ada") == worker_client.WORKER_IS_DOWN
    elsewhere = await ask_worker(load_site("salzburg"), "borrow", {})
    assert "does not run on this machine. Run this on" in elsewhere.message


async def test_nothing_begins_while_the_database_is_locked(rig):
    with closing(sqlite3.connect(deployment.database_file(rig.site), isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        answer, check = await asyncio.gather(
            ask_worker(rig.site, "stop", {}), ask_worker(rig.site, "check-database", {})
        )
    assert (answer.status, check.result, rig.done) == (503, False, [])
    assert answer.message.startswith("Nothing was changed. gpudesk's database is locked")


async def test_nothing_begins_in_a_database_without_tables(rig):
    deployment.database_file(rig.site).write_bytes(b"")
    answer = await ask_worker(rig.site, "stop", {})
    assert "Nothing was changed. gpudesk's database cannot be used" in answer.message


async def test_an_answer_arrives_though_the_database_is_locked_meanwhile(rig):
    asking = await hold(rig, "ml")
    with closing(sqlite3.connect(deployment.database_file(rig.site), isolation_level=None)) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        rig.release.set()
        assert (await asking).message == "Done."


async def test_a_user_can_send_only_so_much_and_so_many(rig, monkeypatch):
    monkeypatch.setattr(listener, "TURN_AWAY_SECONDS", 60)
    assert (
        await as_uid(UIDS["ada"], ask_worker(rig.site, "borrow", {"name": "x" * 70_000}))
        == listener.UNREADABLE
    )
    waiting = []
    for number in range(listener.AT_ONCE_FOR_USERS):
        asking = ask_worker(rig.site, "borrow", {"name": str(number), "hangs": True})
        waiting.append(asyncio.create_task(as_uid(UIDS["ada"], asking)))
        while str(number) not in rig.done:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert await as_uid(UIDS["ada"], ask_worker(rig.site, "borrow", {})) == listener.TOO_MANY
    with worker_client.socket_address(rig.site) as address:
        reader, writer = await as_uid(UIDS["ada"], asyncio.open_unix_connection(address))
    for _ in range(20):
        await asyncio.sleep(0)
    assert not reader.at_eof(), "an asker that is slow to write would meet a broken pipe"
    writer.write(b"2\n{}")
    assert b"Too many" in await reader.read()
    writer.close()
    assert (await ask_worker(rig.site, "stop", {})).status == 200
    rig.release.set()
    await asyncio.gather(*waiting)
