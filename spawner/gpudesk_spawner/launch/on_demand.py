"""A notebook with a GPU on demand is two of its owner's servers: the editor, and a GPU job that comes and goes."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jupyterhub import orm

from gpudesk.core.periodic import Duty
from gpudesk.policy.choice import Choice, choose
from gpudesk.policy.offers import Offer
from gpudesk_spawner import hub_internals
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import Running

PREFIX = "on-demand-gpu-"
TITLE = "GPU on demand"
CHECK_SECONDS = 5


def gpu_server_of(editor: str) -> str:
    """A digest, as a server's name has a limit and the editor's may have reached it."""
    return PREFIX + hashlib.sha256(editor.encode()).hexdigest()[:8]


def is_gpu_server(name: str) -> bool:
    return name.startswith(PREFIX)


def editor_of(user: Any, server: str) -> Notebook | None:
    return next((one.notebook for name, one in user.spawners.items() if gpu_server_of(name) == server), None)


def choose_for(
    manager: NotebookManager,
    server: str,
    offers: Mapping[str, Offer],
    options: Mapping[str, object],
    minutes_left: Mapping[str, int | None],
) -> Choice:
    """What this server's own job gets. An editor's goes by the name of the profile that was asked for."""
    site, clock = manager.site, manager.clock
    if not (site.on_demand and _is_on_demand(offers, options)):
        return choose(site, offers, options, minutes_left, clock)
    wanted = choose(site, offers, options, {}, clock)
    if is_gpu_server(server):
        most = wanted.offer.most_hours(wanted.gpus, minutes_left.get(wanted.account))
        shorter = {"hours": most} if 0 < most * 60 < wanted.minutes else {}
        return choose(site, offers, {**options, **shorter}, minutes_left, clock)
    name = site.on_demand.editor
    hours = offers[name].max_hours if name in offers else 1
    editor = choose(site, offers, {"profile": name, "hours": hours}, {}, clock)
    return replace(
        editor,
        image=wanted.image,
        modules=wanted.modules,
        environment=wanted.environment,
        on_behalf_of=wanted.offer.name,
    )


def _is_on_demand(offers: Mapping[str, Offer], options: Mapping[str, object]) -> bool:
    offer = offers.get(str(options.get("profile", next(iter(offers), ""))))
    return bool(offer and offer.profile.on_demand)


def duty(app: Any, manager: NotebookManager) -> Duty:
    async def end_what_has_no_editor() -> None:
        # One query, as a look at each of thousands of users would stall the hub.
        owners = app.db.query(orm.Spawner.user_id).filter(orm.Spawner.name.startswith(PREFIX)).distinct()
        for user in [app.users[user_id] for (user_id,) in owners]:
            notebooks = {name: spawner.notebook for name, spawner in user.spawners.items()}
            wanted = {
                gpu_server_of(name)
                for name, one in notebooks.items()
                if one and isinstance(one.state, Running)
            }
            for name in [name for name in user.orm_spawners if is_gpu_server(name) and name not in wanted]:
                if (notebook := notebooks.get(name)) and not notebook.has_ended:
                    manager.tasks.start(notebook.end(endings.STOPPED))
                else:
                    hub_internals.forget_stopped_server(user, name)

    return Duty("end the GPU jobs that have no editor", end_what_has_no_editor, CHECK_SECONDS)
