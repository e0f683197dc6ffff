"""The pool's real reconciler, store and driver, with a clock, a Slurm node and a network that a test controls."""

import asyncio
import json
import sqlite3
from contextlib import ExitStack, suppress
from functools import cache, partial
from types import SimpleNamespace
from unittest import mock

import sqlalchemy as sa

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.app.site import Site, load_site
from gpudesk.core import database
from gpudesk.core.clock import SYSTEM_CLOCK
from gpudesk.core.database import events
from gpudesk.features.courses import store as courses
from gpudesk.features.pool import borrowing
from gpudesk.features.pool import store as stored
from gpudesk.features.pool.duties import PoolReconciler
from gpudesk.features.pool.expether import ExpEther
from gpudesk.features.pool.fabric import SETTLE_SECONDS, FabricFailed
from gpudesk.features.pool.state import Loan
from gpudesk_trial.guest.fabric import FREE, Manager
from gpudesk_trial.pool import cards_of

POOL = {
    "url": "https://eem.test/eem",
    "account": "gpudesk",
    "max_gpus": 4,
    "max_hours": 8,
    "gpus": {
        "free1": {"device": "f1", "model": "a6000"},
        "free2": {"device": "f2", "model": "rtx2080ti"},
        "slurm1": {"device": "s1", "model": "a6000", "node": "c2"},
        "slurm2": {"device": "s2", "model": "a6000", "node": "c2"},
    },
    "servers": {name: {"device": f"{name}-card", "owners": [name]} for name in ("ada", "bob", "cy")},
    "nodes": {"c2": "c2-card"},
}
AT_REST = {"free1": None, "free2": None, "slurm1": "c2", "slurm2": "c2"}
SALZBURG = load_site("salzburg").model_dump(exclude_none=True)


class Crash(Exception):
    pass


def site_with(**keys):
    return Site.model_validate(SALZBURG | {"pool": POOL | keys})


def _engine_on(memory):
    return sa.create_engine("sqlite://", creator=lambda: memory, poolclass=sa.StaticPool)


@cache
def _empty_tables():
    database.migrate(_engine_on(memory := sqlite3.connect(":memory:")))
    return memory.serialize()


class World(ExitStack):
    """Each change to the fabric, Slurm or the books meets the next of `fates`, and succeeds if there is none."""

    def __init__(self, **keys):
        super().__init__()
        self.site, self.now = site_with(**keys), 1_800_000_000.0
        self.manager = Manager(cards_of(self.site.pool))
        self.fates, self.in_transit, self.unreachable = [], [], set()
        self.drained_for, self.jobs = "", 0
        self.memory = sqlite3.connect(":memory:")
        self.memory.deserialize(_empty_tables())
        self.engine = _engine_on(self.memory)
        self.callback(self.engine.dispose)
        self.runner = self.enter_context(asyncio.Runner())
        for name, stand_in in [
            ("time.time", lambda: self.now),
            ("gpudesk.features.pool.duties.node_details", self._node_details),
            ("gpudesk.adapters.slurm.control.drain", self._drain),
            ("gpudesk.adapters.slurm.control.undrain", self._drain),
        ]:
            self.enter_context(mock.patch(name, stand_in))
        self.restart()

    def restart(self):
        async def admins(_groups):
            return ["admin"]

        async def records():
            return SimpleNamespace(courses=[SimpleNamespace(labs=self.db(courses.labs, self.now))])

        people = SimpleNamespace(groups_of_members=admins)
        worker = SimpleNamespace(
            site=self.site, slurm=None, clock=SYSTEM_CLOCK, db=self._db, people=people, records=records
        )
        self.has_crashed = False
        self.reconciler = PoolReconciler(worker)
        self.reconciler.fabric = ExpEther(self._send)

    def db(self, work, *arguments, **options):
        with self.engine.begin() as connection:
            return work(connection, *arguments, **options)

    def books(self):
        return self.db(stored.read, with_finished=True)

    def loan(self, number):
        return self.books().loans[number]

    def told(self, user):
        return [message.kind for message in reversed(self.db(events.inbox, user))]

    def places(self):
        """Where the GPUs really are."""
        pool, cards = self.site.pool, self.manager.cards
        hosts = {cards[device]["group_id"]: name for device, name in pool.hosts.items() if device in cards}
        return {name: hosts.get(cards[gpu.device]["group_id"]) for name, gpu in pool.gpus.items()}

    def move_by_hand(self, gpu, host):
        driver = ExpEther(self._answer)
        self.runner.run(driver.attach(self.site.pool.gpus[gpu].device, f"{host}-card"))

    def borrow(self, user, gpus=1, hours=1, model="", reason="", actor=None):
        loan = Loan(user, "", user, f"{user}-card", gpus, model, hours * 3600, reason, "waiting", self.now)
        self.db(borrowing.borrow, self.site.pool, loan, actor or user, {"approver"})
        return loan.id

    def give_back(self, number):
        self.db(borrowing.give_back, self.site.pool, number, "admin", True)

    def round(self):
        """Whether another is wanted at once."""
        self.reconciler.is_wanted.clear()
        try:
            with suppress(FabricFailed, NoAnswer):
                self.runner.run(self.reconciler.run())
        except Crash:
            self.restart()
            return True
        return self.reconciler.is_wanted.is_set()

    def work(self):
        assert not all(self.round() for _ in range(40)), "the reconciler never rests"

    def wait(self, seconds):
        self.now += seconds
        while self.in_transit and self.in_transit[0][0] <= self.now:
            self.in_transit.pop(0)[2]()

    def work_after(self, seconds):
        self.wait(seconds)
        self.work()

    def _attempt(self, change, failure, device=None):
        fate = "crash before" if self.has_crashed else self.fates.pop(0) if self.fates else "done"
        result = change() if fate in ("done", "reply lost", "crash after") else None
        if fate == "late":
            self.in_transit.append((self.now + SETTLE_SECONDS - 1, device, change))
        if fate.startswith("crash"):
            self.has_crashed = True
            raise Crash
        if fate in ("done", "ignored"):
            return result
        raise failure

    async def _db(self, work, *arguments, **options):
        if self.has_crashed or (work is stored.save and self.fates and self.fates[0].startswith("crash")):
            return self._attempt(lambda: self.db(work, *arguments, **options), None)
        return self.db(work, *arguments, **options)

    async def _answer(self, method, path, body):
        status, reply = self.manager.answer(method, f"/eem/{path}", body)
        return status, json.dumps(reply).encode()

    async def _send(self, method, path, body):
        failure = FabricFailed("The fabric cannot be reached.", "Check it.")
        if "fabric" in self.unreachable:
            raise failure
        if method == "GET":
            return await self._answer(method, path, body)
        device, change = path.split("/")[1], partial(self.manager.answer, method, f"/eem/{path}", body)
        if not self.has_crashed:
            self._check_harmless(method, device)
        status, reply = self._attempt(change, failure, device) or (200, {})
        return status, json.dumps(reply).encode()

    def _check_harmless(self, method, device):
        if not (gpu := (books := self.books()).gpus.get(device)):
            return
        place, loan = self.places()[gpu.name], books.loan_of(gpu)
        assert device not in [each[1] for each in self.in_transit], f"two requests race for {gpu.name}"
        if method == "PUT":
            assert self.manager.cards[device]["group_id"] == FREE, f"{gpu.name} is snatched from {place}"
        elif place == "c2":
            assert self.drained_for and not self.jobs, f"{gpu.name} is taken from under Slurm"
        else:
            assert not (loan and loan.state == "lent" and loan.server == place), f"{loan} is cut short"

    async def _node_details(self, slurm):
        if "slurm" in self.unreachable:
            raise NoAnswer("timed out")
        state = ("mixed" if self.jobs else "idle") + ("+drain" if self.drained_for else "")
        node = read_node("c2", (), state, "gpu:a6000:3", f"gpu:a6000:{self.jobs}")
        return {"c2": NodeDetails(node, self.jobs, 128, 0, 512, self.drained_for)}

    async def _drain(self, slurm, node, reason=""):
        # Slurm carries a command out before it times out, or never.
        if self.fates and self.fates[0] in ("late", "ignored"):
            self.fates[0] = "refused"
        self._attempt(lambda: setattr(self, "drained_for", reason), NoAnswer("Access denied"))
