"""Sends e-mail through the site's mail server."""

import asyncio
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from gpudesk.core.deployment import read_secret
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite

TIMEOUT = 20


def hub_address(site: BaseSite) -> str:
    return site.hub.public_url or f"https://{site.hub.host}"


async def send(site: BaseSite, address: str, subject: str, text: str) -> None:
    """Raises Unavailable if it is worth another try, and Refusal if not."""
    await asyncio.to_thread(_send, site, address, subject, text)


def _send(site: BaseSite, address: str, subject: str, text: str) -> None:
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
