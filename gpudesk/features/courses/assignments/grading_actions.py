"""Starting and stopping the autograder."""

from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.wording import count
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import grading, store
from gpudesk.features.courses.assignments.staff_actions import One, Whose, own_assignment
from gpudesk.features.courses.assignments.student_actions import answer_with_files
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.jobs.plans import choose_for
from gpudesk.features.courses.jobs.store import OWN_SOLUTION
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer


class Again(One):
    everyone: bool = False


async def start(worker: Worker, actor: Actor, form: Again) -> str:
    """For the latest versions that have no result yet, or for everyone's."""
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)
    if not (settings := assignment.autograding):
        raise Refusal("None of its notebooks has nbgrader's cells.", "Grade it by hand.")
    await choose_for(worker, assignment.course, settings["profile"], settings["minutes"])

    def write(connection: Connection) -> int:
        earlier, students = (
            jobs.gradings(connection, assignment.id),
            courses.enrolled(connection, assignment.course),
        )
        due = [
            work
            for login, work in store.work_on(connection, assignment).items()
            if login in students and grading.is_due(work, None if form.everyone else earlier.get(login))
        ]
        own = earlier.get(OWN_SOLUTION)
        if settings["has_solutions"] and (form.everyone or not own or own.state == "failed"):
            grading.want(connection, assignment, None)
        for work in due:
            grading.want(connection, assignment, work)
        events.record(
            connection, actor.name, "autograder", f"{actor.name} had {assignment.full_name} graded."
        )
        return len(due)

    if not (due := await worker.db(write)):
        return "No submission waits for the autograder."
    return f"The autograder has {count(due, 'submission')} to do. You need not keep this page open."


async def stop(worker: Worker, actor: Actor, form: One) -> str:
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)

    def write(connection: Connection) -> None:
        jobs.remove(
            connection, *(job for job in jobs.unfinished(connection) if job.assignment == assignment.id)
        )

    await worker.db(write)
    return "The autograder is stopped. The results that it has are kept."


async def read_notebooks(worker: Worker, actor: Actor, form: Whose) -> Answer:
    """Only for the staff, as they show the hidden tests."""
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)
    result = grading.Result.of(
        (await worker.db(jobs.gradings, assignment.id, form.student)).get(form.student)
    )
    if not (result and result.notebooks):
        raise Refusal("The autograder has left no notebook.", "Open the assignment's page again.")
    return await answer_with_files(worker, result.notebooks)
