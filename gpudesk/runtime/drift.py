"""Tells a change that somebody has made in Slurm by hand from one that gpudesk wants."""

import json
from collections.abc import Iterator, Mapping

from gpudesk.adapters.slurm.accounting import Accounting, Settings, is_same

Saved = dict[str, list[str]]
"""Titles by their settings as JSON, since thousands of students have the same."""
Titled = Mapping[str, Settings]
"""The QOS, accounts and associations, by what a message calls them."""


def _titled(accounting: Accounting) -> Titled:
    return {
        **{f"the QOS {name}": settings for name, settings in accounting.qos.items()},
        **{f"the account {name}": settings for name, settings in accounting.accounts.items()},
        **{f"{user} in {account}": settings for (account, user), settings in accounting.members.items()},
    }


class Drift:
    def __init__(self) -> None:
        self._applied: Titled | None = None
        """What Slurm was last brought to in full."""
        self._wanted: Titled | None = None
        self._found: list[str] = []

    def load(self, saved: Saved) -> None:
        self._applied = {
            title: json.loads(settings) for settings, titles in saved.items() for title in titles
        }

    def to_save(self) -> Saved:
        saved: Saved = {}
        for title, settings in (self._applied or {}).items():
            saved.setdefault(json.dumps(settings), []).append(title)
        return saved

    def note(self, wanted: Accounting, actual: Accounting) -> None:
        """Before each plan. Only the first since `finish` can tell, as later ones meet gpudesk's own steps."""
        self._wanted = _titled(wanted)
        if self._applied:
            self._found = list(_undone(self._applied, self._wanted, _titled(actual)))
        self._applied = None

    def finish(self, is_complete: bool) -> list[str]:
        """The changes that were undone, in words."""
        found, self._found, self._applied = self._found, [], self._wanted if is_complete else None
        return found


def _undone(last: Titled, wanted: Titled, actual: Titled) -> Iterator[str]:
    for title in (title for title in wanted if title in last):
        if title not in actual:
            yield f"{title} was deleted"
            continue
        for name in (name for name in wanted[title] if name in last[title]):
            found = actual[title].get(name, "")
            if not (is_same(found, last[title][name]) or is_same(found, wanted[title][name])):
                yield f"{name} of {title} was {found or 'lifted'}, and is {wanted[title][name] or 'lifted'} again"
