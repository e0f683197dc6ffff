"""Tells a change that somebody has made in Slurm by hand from one that gpudesk wants."""

from collections.abc import Iterator, Mapping
from typing import Any

from gpudesk.adapters.slurm.accounting import Accounting, Settings, is_same


class Drift:
    def __init__(self) -> None:
        self.applied: Accounting | None = None
        """What Slurm was last brought to in full."""
        self._wanted: Accounting | None = None
        self._found: list[str] = []

    def note(self, wanted: Accounting, actual: Accounting) -> None:
        """Before each plan. Only the first since `finish` can tell, as later ones meet gpudesk's own steps."""
        if last := self.applied:
            self._found = [
                *_undone("the QOS {}", last.qos, wanted.qos, actual.qos),
                *_undone("the account {}", last.accounts, wanted.accounts, actual.accounts),
                *_undone("{0[1]} in {0[0]}", last.members, wanted.members, actual.members),
            ]
        self.applied, self._wanted = None, wanted

    def finish(self, is_complete: bool) -> list[str]:
        """The changes that were undone, in words."""
        found, self._found, self.applied = self._found, [], self._wanted if is_complete else None
        return found


def _undone(title: str, *states: Mapping[Any, Settings]) -> Iterator[str]:
    last, wanted, actual = states
    for key in (key for key in wanted if key in last):
        if key not in actual:
            yield f"{title.format(key)} was deleted"
            continue
        for name in (name for name in wanted[key] if name in last[key]):
            found = actual[key].get(name, "")
            if not (is_same(found, last[key][name]) or is_same(found, wanted[key][name])):
                was, now = found or "lifted", wanted[key][name] or "lifted"
                yield f"{name} of {title.format(key)} was {was}, and is {now} again"
