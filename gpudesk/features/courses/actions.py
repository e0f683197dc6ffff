"""Every request about a course, and what it waits for."""

from gpudesk.features.courses import (
    announcements,
    class_actions,
    copy_and_delete,
    course_actions,
    environment,
    lab_booking,
    roster_actions,
)
from gpudesk.features.courses.assignments import grading_actions as grading
from gpudesk.features.courses.assignments import staff_actions, student_actions
from gpudesk.features.courses.lti import actions as platforms
from gpudesk.runtime.worker import Action

COURSE = ("course {name}",)
ACTIONS = {
    "create-course": Action(course_actions.create, (*COURSE, "new course")),
    "change-course": Action(course_actions.change, COURSE),
    "copy-course": Action(copy_and_delete.copy, (*COURSE, "new course")),
    "delete-course": Action(copy_and_delete.delete, (*COURSE, student_actions.WORK_LOCK)),
    "hand-over-course": Action(course_actions.hand_over, COURSE),
    "announce": Action(announcements.announce, COURSE),
    "create-assignment": Action(staff_actions.create, COURSE),
    "change-assignment": Action(staff_actions.change, COURSE),
    "delete-assignment": Action(staff_actions.delete, (*COURSE, student_actions.WORK_LOCK)),
    "give-time": Action(staff_actions.give_time, COURSE),
    "grade": Action(staff_actions.grade, COURSE),
    "release-feedback": Action(staff_actions.release, COURSE),
    "start-autograder": Action(grading.start, COURSE),
    "stop-autograder": Action(grading.stop, COURSE),
    "change-packages": Action(environment.change, COURSE),
    "link-platform": Action(platforms.link, (*COURSE, "platforms")),
    "unlink-platform": Action(platforms.unlink, COURSE),
    "sync-roster": Action(platforms.sync_roster, COURSE),
    "link-account": Action(platforms.link_account, ("platforms",)),
    "unlink-account": Action(platforms.unlink_account, ("platforms",)),
    "renew-passwords": Action(class_actions.renew_passwords, COURSE),
    "change-lab": Action(lab_booking.change, COURSE),
    "confirm-roster": Action(roster_actions.confirm, COURSE),
    "discard-roster": Action(roster_actions.discard, COURSE),
    "try-again": Action(roster_actions.try_again, COURSE),
    "book-lab": Action(lab_booking.book, COURSE),
    "cancel-lab": Action(lab_booking.cancel, COURSE),
    "add-hours": Action(class_actions.add_hours, COURSE),
    "reset-password": Action(class_actions.reset_password, COURSE),
    # These change nothing that another request relies on, so a slow FreeIPA in another one holds none up.
    "preview-roster": Action(roster_actions.preview),
    "stop-notebook": Action(class_actions.stop),
    "pack-hand-ins": Action(class_actions.pack_hand_ins),
    "take-passwords": Action(class_actions.take_passwords),
    "list-resettable": Action(class_actions.list_resettable, writes=False),
    "read-submission": Action(staff_actions.read_submission, writes=False),
    "read-graded": Action(grading.read_notebooks, writes=False),
    "read-assignment": Action(staff_actions.read_files, writes=False),
    "list-assignments": Action(
        student_actions.list_own, asked_by="commands", needs_groups=False, writes=False
    ),
    "fetch-assignment": Action(student_actions.fetch, asked_by="commands", needs_groups=False),
    "hand-in": Action(student_actions.hand_in, asked_by="commands", needs_groups=False),
    "signed-in": Action(class_actions.forget_own_password, needs_groups=False),
}
