"""Creating projects, and choosing their members. FreeIPA holds the members."""

from dataclasses import replace

from sqlalchemy import Connection

from gpudesk.core import names
from gpudesk.core.database import events
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Names, PlainName, Title
from gpudesk.features.projects import store
from gpudesk.features.projects.duties import LOCK, ensure_team_folder
from gpudesk.policy.records import Project
from gpudesk.runtime.hand_over import HandOver, record, successor
from gpudesk.runtime.slurm_accounts import tell_slurm
from gpudesk.runtime.worker import Action, Actor, Worker


class Which(Form):
    name: PlainName


class Members(Which):
    members: Names = []  # noqa: RUF012 - pydantic copies it


class New(Members):
    title: Title


async def create(worker: Worker, actor: Actor, form: New) -> str:
    rules, projects = worker.site.projects, (await worker.records()).projects
    if not rules or not (actor.is_admin or actor.groups & set(rules.created_by)):
        raise NotAllowed("You may not create projects.", "Ask someone who may to add you to theirs.")
    if any(project.name == form.name for project in projects):
        raise Refusal(f"There is a project {form.name} already.", "Choose another name.")
    if sum(project.owner == actor.name and project.is_open for project in projects) >= rules.max_per_owner:
        raise NotAllowed(f"You have {rules.max_per_owner} open projects.", "Close one first.")
    members = await _known(worker, form.members)
    await worker.provisioning.ensure_group(names.project_group(form.name))
    await _set_members(worker, form.name, {actor.name, *members})
    if problem := await ensure_team_folder(worker, Project(form.name, form.title, actor.name)):
        raise Refusal(f"The team folder cannot be made: {problem}", "Show this to the administrator.")

    def write(connection: Connection) -> None:
        store.add(connection, Project(form.name, form.title, actor.name))
        text = f"{actor.name} created the project {form.name}, with {', '.join(members) or 'no one else'}."
        events.record(connection, actor.name, "project created", text, tell=members)

    await worker.db(write)
    return await tell_slurm(worker, f"The project {form.name} is ready.")


async def add_members(worker: Worker, actor: Actor, form: Members) -> str:
    project = await _own(worker, actor, form)
    if not project.is_open:
        raise Refusal("A closed project takes no new members.", "Create a new project.")
    members = await _known(worker, form.members)
    if not members:
        raise Refusal("You named nobody.", "Type their logins or e-mail addresses.")
    present = await worker.provisioning.members(names.project_group(form.name))
    if not (joining := [name for name in members if name not in present]):
        return f"Already in the project: {', '.join(members)}. Nothing has changed."
    return await _change_members(worker, actor, project, add=joining, remove=[])


async def remove_members(worker: Worker, actor: Actor, form: Members) -> str:
    project = await _own(worker, actor, form)
    if project.owner in form.members:
        raise Refusal("A project's owner stays in it.", "Remove the others, or close the project.")
    present = await worker.provisioning.members(names.project_group(form.name))
    if not (leaving := [name for name in form.members if name in present]):
        raise Refusal("Nobody of that name is in the project.", "Reload the page.")
    return await _change_members(worker, actor, project, add=[], remove=leaving)


async def close(worker: Worker, actor: Actor, form: Which) -> str:
    project = await _own(worker, actor, form)
    if not project.is_open:
        raise Refusal(f"The project {form.name} is closed already.", "Nothing more is needed.")
    members = await worker.provisioning.members(names.project_group(form.name))

    def write(connection: Connection) -> None:
        store.change(connection, form.name, is_open=False)
        text = f"{actor.name} closed the project {form.name}. Its members can still read its team folder."
        events.record(connection, actor.name, "project closed", text, tell=members)

    await worker.db(write)
    problem = await _folder_problem(worker, replace(project, is_open=False))
    files = problem or "Its files are kept, and only its owner can change them."
    return await tell_slurm(worker, f"The project {form.name} takes no more jobs. {files}")


async def hand_over(worker: Worker, actor: Actor, form: HandOver) -> str:
    project = next((p for p in (await worker.records()).projects if p.name == form.name), None)
    new = await successor(worker, actor, form, project.owner if project else None)
    assert project
    if problems := await worker.provisioning.change_members(
        names.project_group(project.name), [new.name], []
    ):
        raise Refusal(f"{new.name} cannot join the project.", problems[new.name])

    def write(connection: Connection) -> str:
        store.change(connection, project.name, owner=new.name)
        return record(connection, actor, f"the project {project.name}", project.owner, new)

    done = await worker.db(write)
    problem = await _folder_problem(worker, replace(project, owner=new.name))
    return await tell_slurm(worker, f"{done} {problem or ''}".strip())


async def _folder_problem(worker: Worker, project: Project) -> str | None:
    """After a change that is on record. The worker tries again by itself."""
    try:
        problem = await ensure_team_folder(worker, project)
    except Refusal as refusal:
        problem = refusal.cause
    return problem and f"Its team folder has not followed yet: {problem}"


async def _own(worker: Worker, actor: Actor, form: Which) -> Project:
    project = next((p for p in (await worker.records()).projects if p.name == form.name), None)
    if not project or not (actor.is_admin or project.owner == actor.name):
        raise NotAllowed(f"You own no project {form.name}.", "Only its owner can change a project.")
    return project


async def _known(worker: Worker, spellings: list[str]) -> list[str]:
    accounts = await worker.accounts_of(spellings)
    if outside := [account.name for account in accounts if not worker.site.group_of(account.groups)]:
        raise Refusal(
            f"These may not use the cluster: {', '.join(outside)}.",
            "Ask the administrator to let them in first.",
        )
    return [account.name for account in accounts]


async def _set_members(worker: Worker, project: str, wanted: set[str]) -> None:
    """A creation that was cut short may have left members in the group."""
    group = names.project_group(project)
    await worker.provisioning.change_members(group, wanted, await worker.provisioning.members(group) - wanted)


async def _change_members(
    worker: Worker, actor: Actor, project: Project, add: list[str], remove: list[str]
) -> str:
    problems = await worker.provisioning.change_members(names.project_group(project.name), add, remove)
    problem = await _folder_problem(worker, project)
    changed = [name for name in [*add, *remove] if name not in problems]
    change = f"added {', '.join(changed)} to" if add else f"took {', '.join(changed)} out of"
    if changed:
        text = f"{actor.name} {change} the project {project.name}."
        await worker.db(events.record, actor.name, "project members", text, tell=changed)
    done = await tell_slurm(worker, f"You {change} the project {project.name}. {problem or ''}".strip())
    if problems:
        raise Refusal(" ".join(f"{name}: {why}" for name, why in problems.items()), "The others are done.")
    return done


ACTIONS = {
    "create-project": Action(create, (LOCK, "new project")),
    "add-members": Action(add_members, (LOCK,)),
    "remove-members": Action(remove_members, (LOCK,)),
    "hand-over-project": Action(hand_over, (LOCK,)),
    "close-project": Action(close, (LOCK,)),
}
