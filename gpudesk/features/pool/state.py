"""What gpudesk remembers of the pool: the loans, and what it is doing with each GPU."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudesk.core.wording import count
from gpudesk.features.pool.settings import Pool

OPEN = ("asked", "waiting", "lent")
AVOID_AFTER_FAILURE_SECONDS = 3600


@dataclass
class Loan:
    user: str
    account: str
    server: str
    host: str
    """The server's id in the fabric, so that the loan can end after the site file has dropped it."""
    gpus: int
    model: str
    """Empty if any will do."""
    seconds: int
    reason: str
    state: str
    """One of OPEN, then returned, ended, withdrawn, denied or failed."""
    since: float
    """When it came into that state, which is also the order of the line."""
    id: int = 0
    ends_at: float = 0
    is_warned: bool = False
    failures: int = 0
    note: str = ""
    """Why it waits."""

    def __str__(self) -> str:
        return f"loan {self.id} ({count(self.gpus, 'GPU')} for {self.user} on {self.server})"

    def people(self, pool: Pool) -> set[str]:
        return {self.user, *pool.owners_of(self.server)}

    def change_state(self, state: str, now: float) -> None:
        if self.state == "lent":
            self.ends_at = min(self.ends_at, now)
        self.state, self.since, self.note = state, now, ""


@dataclass
class Gpu:
    device: str
    name: str
    model: str
    node: str
    """The Slurm node that it serves between loans, if any."""
    host: str | None = None
    """Where the fabric last reported it."""
    problem: str = ""
    loan: int | None = None
    """It stays set after the loan's end, until the GPU is seen to have left the server."""
    is_out: bool = False
    """From when it is picked until it is back in its place. Its node is kept drained meanwhile."""
    moving_to: str | None = None
    settles_at: float = 0
    """Set before the fabric is asked to move it, and until that is seen done or can no longer happen."""
    failed_at: float = 0
    recall_at: float = 0
    """When it is taken from a server that has it without a loan."""

    def has_just_failed(self, now: float) -> bool:
        return bool(self.failed_at) and now - self.failed_at < AVOID_AFTER_FAILURE_SECONDS


class Notice(NamedTuple):
    kind: str
    text: str
    tell: Collection[str]
    warn: str
    is_for_admins: bool


@dataclass
class PoolState:
    loans: dict[int, Loan]
    gpus: dict[str, Gpu]
    notices: list[Notice] = field(default_factory=list)
    """They are saved along with the changes that they tell of."""

    def notify(
        self, kind: str, text: str, tell: Collection[str] = (), warn: str = "", is_for_admins: bool = False
    ) -> None:
        self.notices.append(Notice(kind, text, tell, warn, is_for_admins))

    def in_state(self, *states: str) -> list[Loan]:
        found = (loan for loan in self.loans.values() if loan.state in states)
        return sorted(found, key=lambda loan: (loan.since, loan.id))

    def gpus_of(self, loan: Loan) -> list[Gpu]:
        return [gpu for gpu in self.gpus.values() if gpu.loan == loan.id]

    def loan_of(self, gpu: Gpu) -> Loan | None:
        return self.loans.get(gpu.loan) if gpu.loan else None

    @property
    def nodes_out(self) -> set[str]:
        return {gpu.node for gpu in self.gpus.values() if gpu.is_out and gpu.node}

    @property
    def is_idle(self) -> bool:
        return not self.in_state("waiting", "lent") and not any(gpu.is_out for gpu in self.gpus.values())
