"""What the worker does for courses by itself."""

from functools import partial

from gpudesk.adapters import mail
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.features.courses import enrolment, environment, lab_booking, material
from gpudesk.features.courses import job_runner as runner
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.lti import duties as platforms
from gpudesk.runtime.worker import Worker

MAIL_SECONDS, IMAGES_SECONDS = 3, 10


async def send_passwords(worker: Worker) -> None:
    """One that cannot be sent stays for the instructor's sheet."""
    await worker.db(courses.forget_old_passwords)
    for student in await worker.db(courses.passwords_to_mail):
        text = (
            f"You have an account on {worker.site.name}, for the course {student.course}.\n\n"
            f"Login: {student.login}\nOne-time password: {student.password}\n\n"
            "You choose your own password when you first sign in."
        )
        try:
            if not (worker.site.mail and student.email):
                raise Refusal("There is no mail server, or no address.", "")
            await mail.send(worker.site, student.email, "your account", text)
        except Unavailable:
            raise
        except Refusal as refusal:
            await worker.db(
                courses.change_student,
                student,
                by_mail=False,
                problem=f"{refusal.cause} The password is on the sheet.",
            )
        else:
            await worker.db(courses.mark_password_mailed, student)


def duties(worker: Worker) -> list[Duty]:
    return [
        Duty("send passwords", partial(send_passwords, worker), MAIL_SECONDS),
        Duty("apply the courses", enrolment.CourseReconciler(worker).reconcile, enrolment.SECONDS),
        Duty(
            "keep the labs' reservations", partial(lab_booking.keep_reservations, worker), lab_booking.SECONDS
        ),
        Duty("run the courses' jobs", runner.Runner(worker).step, runner.SECONDS),
        Duty("follow the courses' images", partial(environment.follow_images, worker), IMAGES_SECONDS),
        material.duty(worker),
        *platforms.duties(worker),
    ]
