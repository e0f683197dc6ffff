"""A course's folders for material, hand-ins and environments. Root owns each, so that nobody can open one to others."""

import contextlib
import os

from gpudesk.adapters.storage import acl
from gpudesk.adapters.storage.folders import Folder, TooManyFilesError, by_descriptor, walk
from gpudesk.adapters.storage.requests import HAND_IN, MATERIAL, CourseFolder
from gpudesk.adapters.storage.sharing import (
    MOST_FORMER,
    former_member_entries,
    has_no_other_link,
    member_entries,
    share_with,
)
from gpudesk.adapters.storage.validation import check_ids, check_name
from gpudesk.core import course_environment
from gpudesk.core.errors import Refusal

MAX_PROBLEMS_NAMED = 5


def ensure_course_folder(course: CourseFolder, courses: Folder) -> None:
    check_name(course.name)
    others = filter(None, [course.dropped_gid, course.owner_uid])
    check_ids(course.students_gid, *course.staff_uids, *course.dropped_uids, *others)
    staff_read = acl.for_users(course.staff_uids, acl.READ)
    students = member_entries((uid for _, uid in course.students), acl.READ)
    students[acl.GROUP, course.students_gid] = acl.READ

    def claim(draft: Folder) -> None:
        os.fchown(draft.descriptor, 0, course.students_gid)

    with courses.ensure(course.name, claim) as folder:
        folder.require_owner(0, course.students_gid)
        present = [*course.staff_uids, *(uid for _, uid in course.students), *course.dropped_uids]
        entries = (
            former_member_entries(folder, present) | _for_dropped(course, acl.ENTER) | students | staff_read
        )
        acl.write(folder.descriptor, acl.allowing_only(entries))
        if course.owner_uid or folder.has(course_environment.FOLDER):
            with folder.ensure(course_environment.FOLDER, claim) as environments:
                environments.require_owner(0)
                builder = acl.for_users(filter(None, [course.owner_uid]), acl.WRITE)
                acl.write(environments.descriptor, acl.allowing_only(builder | _for_class(course, acl.READ)))
        with folder.ensure(HAND_IN, claim) as hand_ins, folder.ensure(MATERIAL, claim) as material:
            hand_ins.require_owner(0)
            material.require_owner(0)
            acl.write(hand_ins.descriptor, acl.allowing_only(staff_read | _for_class(course, acl.ENTER)))
            _share_material(material, course)
            _ensure_hand_ins(hand_ins, course)


def _for_class(course: CourseFolder, rights: int) -> acl.Acl:
    """The course's own folder keeps outsiders away, so below it "others" are students whose groups are stale."""
    return {(acl.GROUP, course.students_gid): rights, (acl.OTHERS, acl.NO_ID): rights}


def _for_dropped(course: CourseFolder, rights: int) -> acl.Acl:
    """They pass through to their own hand-in folder, and reach nothing else."""
    group = {(acl.GROUP, course.dropped_gid): rights} if course.dropped_gid else {}
    return group | acl.for_users(course.dropped_uids[:MOST_FORMER], rights)


def student_of(hand_in: Folder) -> int | None:
    """The one account that may write to a hand-in folder. None for a folder that gpudesk did not make."""
    writers = acl.users_with(acl.WRITE, acl.read(hand_in.descriptor))
    return writers.pop() if len(writers) == 1 and hand_in.status.st_uid == 0 else None


def _share_material(material: Folder, course: CourseFolder) -> None:
    staff = set(course.staff_uids)
    former = acl.users_with(acl.WRITE, acl.read(material.descriptor)) - staff
    the_course = (0, course.students_gid)

    def is_material(status: os.stat_result) -> bool:
        return status.st_uid in staff | former or (status.st_uid, status.st_gid) == the_course

    # An owner can always write, so what former staff made passes to the course.
    if former:
        with contextlib.suppress(TooManyFilesError):
            for _, descriptor, status in walk(material.descriptor, is_material):
                if status.st_uid in former and has_no_other_link(status):
                    os.chown(by_descriptor(descriptor), *the_course)
    wanted = acl.for_users(staff, acl.WRITE) | _for_class(course, acl.READ)
    share_with(material, wanted, is_material, denied=_for_dropped(course, 0))


def _ensure_hand_ins(hand_ins: Folder, course: CourseFolder) -> None:
    listed = dict(course.students)
    problems = []
    # The folders of dropped students stay, and follow the staff list like the others.
    for login in sorted({*listed, *(name for name in hand_ins.names() if not name.startswith("."))}):
        try:
            _ensure_hand_in(hand_ins, login, listed.get(login), course.staff_uids)
        except Refusal as refusal:
            if login in listed:
                problems.append(refusal)
        except OSError as error:
            problems.append(Refusal(f"{hand_ins.path / login}: {error.strerror}.", "Tell the administrator."))
    if problems:
        causes = [problem.cause for problem in problems[:MAX_PROBLEMS_NAMED]]
        if more := len(problems) - len(causes):
            causes.append(f"{more} more hand-in folders have a problem.")
        raise Refusal(" ".join(causes), problems[0].next_step)


def _ensure_hand_in(hand_ins: Folder, login: str, uid: int | None, staff: list[int]) -> None:
    def share(folder: Folder, student: int) -> None:
        wanted = acl.for_users(staff, acl.READ) | acl.for_users([student], acl.WRITE)
        share_with(folder, wanted, lambda status: status.st_uid == student)

    if uid is None:
        folder = hand_ins.open(login)
    else:
        check_name(login)
        check_ids(uid)
        folder = hand_ins.ensure(login, lambda draft: share(draft, uid))
    with folder:
        student = student_of(folder)
        if student is None or uid not in (None, student):
            raise Refusal(
                f"{folder.path} exists and belongs to someone else.", "Ask the administrator to move it away."
            )
        share(folder, student)
