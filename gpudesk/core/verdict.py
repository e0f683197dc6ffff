"""What a check is, and what it finds."""

from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from gpudesk.core.errors import Refusal

Status = Literal["ok", "warning", "failed", "not checked"]
Evidence = Mapping[str, Any]
"""What the checks that are done have learnt, by their keys."""
LONGEST_LIST = 5


class Verdict(NamedTuple):
    status: Status
    message: str
    mend: str = ""
    evidence: Any = None
    """For later checks. It crosses a pipe as JSON."""


Outcome = Verdict | Coroutine[Any, Any, Verdict] | Iterator[Verdict] | AsyncIterator[Verdict]
"""A check that can find several problems yields each, and last of all its verdict for when there is none."""


class Check(NamedTuple):
    name: str
    run: Callable[[Evidence], Outcome]
    """A Refusal that it raises is its failure."""
    mend: str
    """For when it gets no answer, or an error that it does not know."""
    needs: tuple[str, ...] = ()
    """Keys of checks that come earlier. Of several with the same name, one that passes is enough."""
    service: str | None = None
    """It runs with the rights of this service's account, or else as root."""
    server: str | None = None
    seconds: float = 40
    after: str | None = None
    """The key of an earlier check that has to be done, whatever it finds."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.server}" if self.server else self.name


def ok(message: str, evidence: object = None) -> Verdict:
    return Verdict("ok", message, evidence=evidence)


def warning(message: str, mend: str) -> Verdict:
    return Verdict("warning", message, mend)


def failed(message: str, mend: str) -> Verdict:
    return Verdict("failed", message, mend)


def from_refusal(refusal: Refusal) -> Verdict:
    return failed(refusal.cause.strip(), refusal.next_step)


def not_checked(why: str) -> Verdict:
    return Verdict("not checked", why)


def summed_up(problems: Iterable[Verdict], otherwise: Verdict) -> Verdict:
    """One verdict that names every problem, failures first."""
    found = sorted(problems, key=lambda problem: problem.status != "failed")
    if not found:
        return otherwise
    message = " ".join(problem.message for problem in found)
    mend = " ".join(dict.fromkeys(problem.mend for problem in found))
    return Verdict(found[0].status, message, mend, otherwise.evidence)


def some(names: Collection[str]) -> str:
    more = len(names) - LONGEST_LIST
    return ", ".join(sorted(names)[:LONGEST_LIST]) + (f" and {more} more" if more > 0 else "")
