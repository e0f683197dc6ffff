"""Whatever fails and whenever, no GPU of the pool is lent twice or lost.

The world itself checks each request to the fabric: it takes no GPU from a host, a Slurm job or a running loan,
and races with no earlier request.
"""

import contextlib

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from gpudesk.core.database import outside_use
from gpudesk.core.errors import Refusal
from gpudesk.features.pool.fabric import SETTLE_SECONDS
from gpudesk.features.pool.state import OPEN
from support.pool import AT_REST, World

OWNERS = st.sampled_from(["ada", "bob", "cy"])
# "ignored" answers 200 and does nothing. A fault between the two requests of a first attach leaves half of it.
FAULTS = ["crash before", "crash after", "refused", "reply lost", "late", "ignored"]
TROUBLE = st.tuples(
    st.sampled_from([6, 1, 2, 3]),
    st.lists(st.just("done") | st.sampled_from(FAULTS), max_size=4),
    st.sampled_from(["", "", "", "", "fabric", "slurm"]),
)


class Lending(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World()
        self.backup = self.world.memory.serialize()
        self.is_disturbed = False
        """The books have been made wrong from outside, so they need a few rounds to be right again."""

    @initialize(
        first=OWNERS, gpus=st.sampled_from([3, 4, 1]), has_job=st.booleans(), may_disturb=st.booleans()
    )
    def begin(self, first, gpus, has_job, may_disturb):
        self.may_disturb, self.world.jobs = may_disturb, int(has_job)
        self.world.borrow(first, gpus)

    @rule(user=OWNERS, gpus=st.integers(1, 3), model=st.sampled_from(["", "a6000"]), trouble=TROUBLE)
    def borrow(self, user, gpus, model, trouble):
        with contextlib.suppress(Refusal):
            self.world.borrow(user, gpus, model=model)
        self.work(trouble)

    @rule(which=st.integers(0, 3), trouble=TROUBLE)
    def give_back(self, which, trouble):
        if loans := self.world.books().in_state(*OPEN):
            self.world.give_back(loans[which % len(loans)].id)
        self.work(trouble)

    @rule(seconds=st.sampled_from([SETTLE_SECONDS, SETTLE_SECONDS - 10, 900, 2700]), trouble=TROUBLE)
    def wait(self, seconds, trouble):
        self.world.wait(seconds)
        self.work(trouble)

    @rule(trouble=TROUBLE)
    def start_or_end_a_job(self, trouble):
        self.world.jobs = int(not (self.world.jobs or self.world.drained_for))
        self.work(trouble)

    def work(self, trouble):
        rounds, fates, unreachable = trouble
        self.world.fates, self.world.unreachable = fates.copy(), {unreachable}
        for _ in range(rounds):
            has_progressed = self.world.round()
            self.world.wait(1)
            self.no_gpu_is_lent_twice()
            self.slurm_hands_out_no_missing_gpu()
            if not has_progressed:
                break

    @precondition(lambda self: self.may_disturb and not self.world.in_transit)
    @rule(what=st.sampled_from(["back up", "restore", "free1", "slurm1"]), server=OWNERS)
    def disturb(self, what, server):
        if what == "back up":
            self.backup = self.world.memory.serialize()
            return
        self.is_disturbed = True
        if what == "restore":
            self.world.memory.deserialize(self.backup)
            self.world.restart()
        else:
            self.world.move_by_hand(what, server)

    def no_gpu_is_lent_twice(self):
        books, places = self.world.books(), self.world.places()
        for loan in books.in_state("lent"):
            assert len(gpus := books.gpus_of(loan)) == loan.gpus
            assert all(loan.model in ("", gpu.model) for gpu in gpus)
            assert self.is_disturbed or {places[gpu.name] for gpu in gpus} == {loan.server}

    def slurm_hands_out_no_missing_gpu(self):
        if not self.is_disturbed and (self.world.jobs or not self.world.drained_for):
            assert list(self.world.places().values()).count("c2") == 2

    def teardown(self):
        """Once nothing fails any more, each loan gets its turn, and every GPU comes home."""
        with self.world as world:
            world.fates, world.unreachable, world.jobs = [], set(), 0
            world.work_after(SETTLE_SECONDS)
            for _ in range(2 * len(world.books().loans) + 2):
                if not world.books().is_idle:
                    world.work_after(3600)
            assert world.books().is_idle
            assert (world.places(), world.drained_for) == (AT_REST, "")
            uses = world.db(outside_use.between, 0, 2 * world.now)
            for loan in world.books().loans.values():
                assert loan.is_warned or loan.state != "ended"
                own = [use for use in uses if use.key.split()[0] == str(loan.id)]
                assert sum(use.gpus for use in own) == (
                    loan.gpus if loan.state in ("ended", "returned") else 0
                )
                assert all(use.end == loan.ends_at for use in own)


@pytest.mark.parametrize("histories", [12, pytest.param(50, marks=pytest.mark.long)])
def test_lending(histories):
    limits = settings(max_examples=histories, stateful_step_count=14, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(Lending, settings=limits)
