"""`gpudesk course`: what the portal does, for an administrator. The worker carries it out."""

import asyncio
import logging
import shutil
import sys
import time
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import Progress

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.core import deployment
from gpudesk.core.cli_options import SiteOption, print_table, site_of
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.courses.roster_cli import ColumnOption, read_roster_file
from gpudesk.runtime.worker_client import Answer, ask_worker

if TYPE_CHECKING:
    from gpudesk.features.courses.store import CourseRow

app = typer.Typer(
    help="Set courses up and look after them. Needs root, and the worker.", no_args_is_help=True
)
PROBLEM_SECONDS = 30
STALL_SECONDS = 300
Name = Annotated[str, typer.Argument(help="The course's short name.")]
Day = Annotated[str, typer.Option(metavar="YYYY-MM-DD")]
Text = Annotated[str | None, typer.Option()]
Listed = Annotated[str | None, typer.Option(help="Separated by commas.")]
Unchecked = Annotated[
    bool, typer.Option("--address-is-right", help="Take material that this machine cannot reach.")
]


class CourseClient:
    """SQLAlchemy is imported late, as it would slow every other command down."""

    def __init__(self, context: typer.Context, site: str | None) -> None:
        from gpudesk.core import database
        from gpudesk.features.courses import store as courses

        self.site = site_of(context, site, BaseSite)
        self.courses, self._database = courses, database
        self._engine = database.connect(self.site)

    def read(self, work: Any, *arguments: object) -> Any:
        try:
            return asyncio.run(self._database.transact(self._engine, work, *arguments))
        except Unavailable as refusal:
            raise Refusal(refusal.cause, "Run this as root, after `gpudesk hub prepare`.") from None

    def course(self, name: str) -> "CourseRow":
        found: CourseRow | None = self.read(self.courses.get, name.lower())
        if not found:
            raise Refusal(f"There is no course {name}.", "`gpudesk course list` shows them.")
        return found

    def ask(self, action: str, **fields: object) -> Any:
        return self.accept(self.call(action, **fields))

    def call(self, action: str, **fields: object) -> Answer:
        self.read(self.courses.every)
        given = {key: value for key, value in fields.items() if value is not None}
        return asyncio.run(ask_worker(self.site, action, given))

    def accept(self, answer: Answer) -> Any:
        if answer.status != 200:
            sys.exit(answer.message)
        if answer.message:
            print(answer.message, file=sys.stderr)
        return answer.result

    def wait_until_applied(self, name: str) -> None:
        with Progress(transient=True, disable=not sys.stdout.isatty()) as bar:
            task, seen, since = bar.add_task("Applying"), -1, time.monotonic()
            while (course := self.course(name)).applied != course.version:
                bar.update(task, completed=course.percent, description=course.problem or "Applying")
                if course.percent != seen:
                    seen, since = course.percent, time.monotonic()
                if time.monotonic() - since > (PROBLEM_SECONDS if course.problem else STALL_SECONDS):
                    raise Refusal(
                        course.problem or "The worker does not get on.",
                        "The change is kept. See the worker's log.",
                    )
                time.sleep(0.2)
        flawed = [
            s for s in self.read(self.courses.students, course.name) if s.problem and s.state != "dropped"
        ]
        if problems := [*filter(None, [course.problem]), *(f"{s.login}: {s.problem}" for s in flawed)]:
            sys.exit("\n".join(problems))


@app.command()
def create(
    context: typer.Context,
    name: Name,
    owner: Annotated[str, typer.Option(help="An instructor's login.")],
    last_day: Day,
    profiles: Annotated[str, typer.Option(help="Separated by commas.")],
    gpu_hours: Annotated[int, typer.Option(help="For each student, in each of the site's periods.")],
    title: Text = None,
    assistants: Listed = None,
    image: Text = None,
    material: Annotated[str | None, typer.Option(help="A Git repository's address.")] = None,
    unchecked: Unchecked = False,
    site: SiteOption = None,
) -> None:
    """Create a course."""
    client = CourseClient(context, site)
    client.ask(
        "create-course", name=name, owner=owner, title=title or name, last_day=last_day, profiles=profiles,
        gpu_hours=gpu_hours, assistants=assistants, image=image, material=material,
        material_is_right=unchecked,
    )  # fmt: skip
    client.wait_until_applied(name)


@app.command()
def change(
    context: typer.Context,
    name: Name,
    title: Text = None,
    last_day: Text = None,
    profiles: Listed = None,
    gpu_hours: int | None = None,
    assistants: Listed = None,
    image: Text = None,
    material: Text = None,
    unchecked: Unchecked = False,
    cancel_labs: Annotated[
        bool, typer.Option("--cancel-labs", help="Also if labs lose their profile or their day by it.")
    ] = False,
    site: SiteOption = None,
) -> None:
    """Change a course's settings. What you leave out stays."""
    client = CourseClient(context, site)
    course = client.course(name)
    given = {
        "title": title,
        "profiles": profiles,
        "gpu_hours": gpu_hours,
        "assistants": assistants,
        "image": image,
        "material": material,
    }
    fields = {key: getattr(course, key) if value is None else value for key, value in given.items()}
    fields |= {
        "name": name,
        "material_is_right": unchecked,
        "last_day": last_day or local(client.site.zone, course.ends_at)[:10],
    }
    answer = client.call("change-course", **fields)
    if answer.status == HTTPStatus.CONFLICT:
        if not cancel_labs:
            raise Refusal(answer.message, "Add --cancel-labs to go ahead.")
        print(answer.message, file=sys.stderr)
        answer = client.call("change-course", **fields, cancel_labs=answer.result)
    client.accept(answer)
    client.wait_until_applied(name)


@app.command()
def roster(
    context: typer.Context,
    name: Name,
    file: Path,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Apply it. Without this it is a preview.")
    ] = False,
    only_add: Annotated[bool, typer.Option("--only-add", help="Drop nobody.")] = False,
    mail: Annotated[bool, typer.Option("--mail", help="Send new passwords by e-mail.")] = False,
    column: ColumnOption = None,
    site: SiteOption = None,
) -> None:
    """Show what a class list would change, and apply it."""
    from gpudesk.features.courses.roster_preview import WHAT_A_DROP_DOES, Entry

    client, listed = CourseClient(context, site), read_roster_file(file, column or [])
    draft = client.ask(
        "preview-roster",
        name=name,
        students=listed.students,
        skipped=listed.skipped,
        flawed=listed.flawed,
        only_add=only_add,
        to_confirm=confirm,
    )
    entries = [Entry(*entry) for entry in draft["entries"]]
    print_table(["Change", "Login", "E-mail", "Given name", "Family name"], (entry[:5] for entry in entries))
    if notes := [(entry.login, entry.note) for entry in entries if entry.note]:
        print_table(["Login", "Note"], notes)
    if any(entry.change == "dropped" for entry in entries):
        print(f"Dropped: {WHAT_A_DROP_DOES}")
    if draft["left_out"]:
        print_table(["Left out", "Why"], draft["left_out"])
    if confirm:
        client.ask("confirm-roster", name=name, draft=draft["id"], passwords="mail" if mail else "sheet")
        client.wait_until_applied(name)


@app.command("list")
def list_courses(context: typer.Context, site: SiteOption = None) -> None:
    """List the courses."""
    client = CourseClient(context, site)
    rows = [
        (c.name, c.title, c.owner, local(client.site.zone, c.ends_at), c.phase)
        for c in client.read(client.courses.every)
        if not c.is_deleted
    ]
    print_table(["Name", "Title", "Owner", "Ends", "State"], rows)


@app.command()
def show(context: typer.Context, name: Name, site: SiteOption = None) -> None:
    """Show who has logged in, runs and waits, the hours used, and the labs."""
    from gpudesk.features.courses.class_status import student_statuses

    client = CourseClient(context, site)
    course, zone = client.course(name), client.site.zone

    async def ask_slurm() -> Any:
        watcher = watcher_for(client.site, Slurm(), logging.getLogger("gpudesk"))
        return await asyncio.gather(watcher.snapshot.recent(0), watcher.limits.recent(0))

    known = (client.read(work, course.name) for work in (client.courses.students, client.courses.logins))
    rows = [
        (
            s.student.login,
            local(zone, s.logged_in_at) if s.logged_in_at else "never",
            s.words,
            f"{'?' if s.hours_used is None else s.hours_used} of {s.hours}",
            s.student.problem,
        )
        for s in student_statuses(client.site, course, *known, *asyncio.run(ask_slurm()))
    ]
    print_table(["Login", "Last login", "Now", "GPU hours", "Problem"], rows)
    for lab in client.read(client.courses.labs, time.time()):
        if lab.course == course.name:
            print(f"Lab from {local(zone, lab.start)} to {local(zone, lab.end)}, on {', '.join(lab.nodes)}")


@app.command()
def book_lab(
    context: typer.Context,
    name: Name,
    profile: Annotated[str, typer.Option()],
    places: Annotated[int, typer.Option()],
    day: Day,
    start: Annotated[str, typer.Option(metavar="HH:MM")],
    end: Annotated[str, typer.Option(metavar="HH:MM")],
    weekly: Annotated[bool, typer.Option("--weekly", help="Until the course ends.")] = False,
    site: SiteOption = None,
) -> None:
    """Reserve nodes for a lab, in the site's time zone."""
    CourseClient(context, site).ask(
        "book-lab", name=name, profile=profile, places=places, day=day, start=start, end=end, weekly=weekly
    )


@app.command()
def cancel_lab(
    context: typer.Context,
    name: Name,
    start: Annotated[datetime, typer.Argument(formats=["%Y-%m-%d %H:%M"])],
    and_later: Annotated[bool, typer.Option("--and-later", help="Also that slot in later weeks.")] = False,
    site: SiteOption = None,
) -> None:
    """Cancel a lab."""
    client = CourseClient(context, site)
    client.ask(
        "cancel-lab",
        name=name,
        start=int(start.replace(tzinfo=client.site.zone).timestamp()),
        and_later=and_later,
    )


@app.command()
def stop(context: typer.Context, name: Name, student: str, site: SiteOption = None) -> None:
    """Stop a student's notebook in the course, or else their batch job."""
    CourseClient(context, site).ask("stop-notebook", name=name, student=student)


@app.command()
def add_hours(context: typer.Context, name: Name, student: str, hours: int, site: SiteOption = None) -> None:
    """Give a student more GPU hours."""
    CourseClient(context, site).ask("add-hours", name=name, student=student, hours=hours)


@app.command()
def reset_password(context: typer.Context, name: Name, student: str, site: SiteOption = None) -> None:
    """Print a new one-time password for an account that the course made."""
    print(CourseClient(context, site).ask("reset-password", name=name, student=student))


@app.command()
def passwords(
    context: typer.Context,
    name: Name,
    again: Annotated[
        bool, typer.Option("--again", help="Also those that were taken in the last hour.")
    ] = False,
    site: SiteOption = None,
) -> None:
    """Print the one-time passwords that nobody has yet, as CSV."""

    client = CourseClient(context, site)
    sys.stdout.buffer.write(client.ask("take-passwords", name=client.course(name).name, again=again).encode())


@app.command()
def hand_ins(context: typer.Context, name: Name, site: SiteOption = None) -> None:
    """Write the hand-ins to standard output, as a zip file."""
    if sys.stdout.isatty():
        raise Refusal("A zip file is not for a terminal.", f"Add `> {name}.zip`.")
    client = CourseClient(context, site)
    packed = deployment.folder_of(client.site, "worker") / Path(client.ask("pack-hand-ins", name=name)).name
    with packed.open("rb") as source:
        shutil.copyfileobj(source, sys.stdout.buffer)
