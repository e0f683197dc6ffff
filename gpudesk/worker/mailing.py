"""Sends messages on by e-mail. One that the server cannot take now is kept for later."""

import asyncio
import smtplib
import ssl
import time
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from gpudesk.database import courses, events
from gpudesk.deployment import read_secret
from gpudesk.errors import Refusal, Unavailable
from gpudesk.site import Site
from gpudesk.worker.context import Worker, log

SECONDS = 3
TIMEOUT = 20
TOO_OLD_SECONDS = 3 * 86400


def hub_address(site: Site) -> str:
    return site.hub.public_url or f"https://{site.hub.host}"


async def send(site: Site, address: str, subject: str, text: str) -> None:
    """Raises Unavailable if it is worth another try, and Refusal if not."""
    await asyncio.to_thread(_send, site, address, subject, text)


def _send(site: Site, address: str, subject: str, text: str) -> None:
    assert site.mail
    try:
        message = EmailMessage()
        headers = {
            "From": site.mail.sender,
            "To": address,
            "Subject": " ".join(f"{site.name}: {subject}".split()),
        }
        headers |= {"Date": formatdate(), "Message-ID": make_msgid(domain=site.hub.host)}
        for name, value in {**headers, "Auto-Submitted": "auto-generated"}.items():
            message[name] = value
        message.set_content(f"{text}\n\n{hub_address(site)}\n")
        with smtplib.SMTP(site.mail.server, site.mail.port, timeout=TIMEOUT) as server:
            if site.mail.starttls:
                server.starttls(context=ssl.create_default_context())
            if site.mail.account:
                server.login(site.mail.account, read_secret(site.mail.password_file))
            server.send_message(message, to_addrs=[address])
    except (OSError, ValueError) as error:
        if _is_this_mails_fault(error):
            raise Refusal(f"No mail can go to {address!r}: {error}.", "Correct the address.") from None
        raise Unavailable(
            f"The mail server takes nothing ({error}).", "Check [mail] in the site file."
        ) from None


def _is_this_mails_fault(error: Exception) -> bool:
    """SMTP's codes from 500 up are final, and those below mean "later"."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _ in error.recipients.values())
    if isinstance(error, smtplib.SMTPDataError):
        return error.smtp_code >= 500
    return not isinstance(error, OSError) or "SMTPUTF8" in str(error)


async def send_messages(worker: Worker) -> None:
    for message in await worker.db(events.to_mail):
        is_wanted = worker.site.mail and time.time() - message.at < TOO_OLD_SECONDS
        person = await worker.people.get(message.recipient, max_age=60) if is_wanted else None
        try:
            if person and person.email:
                await send(worker.site, person.email, message.kind, message.text)
        except Unavailable:
            raise
        except Refusal as refusal:
            log.warning("%s", refusal.cause)
        await worker.db(events.mark_mailed, message)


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
            await send(worker.site, student.email, "your account", text)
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
