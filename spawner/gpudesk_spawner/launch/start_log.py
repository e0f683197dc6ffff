"""Notes each start and its outcome for the help desk. A database that is away holds no start up."""

import secrets
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Engine

from gpudesk.core.clock import Clock
from gpudesk.core.database import transact
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.people import starts
from gpudesk_spawner.launch.notebook import Launch, Notebook
from gpudesk_spawner.launch.states import Ended, Running, Starting, Submitting

SECONDS, TIDY_SECONDS = 2, 86400
MOST_UNSAVED = 20_000
LONGEST_TEXT = 4000
ASKED_AGAIN = {"kind": "repeated", "cause": "Slurm gave no answer, so it was asked again."}


def _in_words(site: BaseSite, launch: Launch) -> str:
    profile = launch.profile_in(site)
    parts = [
        profile.title if profile else launch.profile,
        launch.resources and launch.resources.in_words,
        launch.image and f"image {launch.image.name}",
        launch.data and f"data {', '.join(launch.data)}",
        launch.modules and f"modules {', '.join(launch.modules)}",
    ]
    return "; ".join(str(part) for part in parts if part)


class StartLog:
    def __init__(self, site: BaseSite, engine: Engine, clock: Clock) -> None:
        self._site, self._engine, self._clock = site, engine, clock
        self._unsaved: dict[str, dict[str, Any]] = {}
        self._launches: WeakKeyDictionary[Notebook, str] = WeakKeyDictionary()

    def duties(self) -> list[Duty]:
        days = self._site.usage.keep_personal_days
        return [
            Duty("save the history of starts", self.save, SECONDS),
            Duty("tidy that history", lambda: transact(self._engine, starts.forget_old, days), TIDY_SECONDS),
        ]

    def _note(self, launch: str, **values: object) -> None:
        if launch in self._unsaved or len(self._unsaved) < MOST_UNSAVED:
            self._unsaved.setdefault(launch, {}).update(values)

    def note_refusal(self, user: str, options: Mapping[str, object], refusal: Refusal) -> None:
        now, asked = self._clock.time(), ", ".join(f"{k} {v}" for k, v in options.items() if v)
        asked = asked.encode(errors="replace").decode()[:500]
        outcome = {
            "ended_at": now,
            "kind": "refused",
            "cause": str(refusal).encode(errors="replace").decode(),
        }
        self._note(secrets.token_hex(8), user=user, asked_at=now, options=asked, **outcome)

    def note(self, notebook: Notebook) -> None:
        """When it is asked for, and after each of its changes."""
        launch, state, now = notebook.launch.tag.launch, notebook.state, self._clock.time()
        if (earlier := self._launches.get(notebook, launch)) != launch:
            self._note(earlier, ended_at=now, **ASKED_AGAIN)
        self._launches[notebook] = launch
        if isinstance(state, Submitting):
            self._note(
                launch,
                user=notebook.launch.user,
                asked_at=now,
                options=_in_words(self._site, notebook.launch),
            )
        elif isinstance(state, Ended):
            log = state.log[-LONGEST_TEXT:].encode(errors="replace").decode()
            self._note(launch, ended_at=now, kind=state.kind, cause=state.cause[:LONGEST_TEXT], log=log)
        elif not isinstance(state, Running):
            self._note(
                launch, job_id=state.job_id, **({"started_at": now} if isinstance(state, Starting) else {})
            )

    async def save(self) -> None:
        changes, self._unsaved = self._unsaved, {}
        try:
            if changes:
                await transact(self._engine, starts.save, changes)
        except Unavailable:
            for launch, values in changes.items():
                self._unsaved[launch] = values | self._unsaved.get(launch, {})
            raise
