"""Every request about a course, and what it waits for."""

from gpudesk.features.courses import class_actions, course_actions, lab_booking, roster_actions
from gpudesk.runtime.worker import Action

COURSE = ("course {name}",)
ACTIONS = {
    "create-course": Action(course_actions.create, (*COURSE, "new course")),
    "change-course": Action(course_actions.change, COURSE),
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
    "signed-in": Action(class_actions.forget_own_password, needs_groups=False),
}
