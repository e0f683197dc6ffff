"""Sends messages on by e-mail. One that the server cannot take now is kept for later."""

from functools import partial

from gpudesk.adapters import mail
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.runtime.worker import Worker, log

SECONDS = 3
TOO_OLD_SECONDS = 3 * 86400


async def send_messages(worker: Worker) -> None:
    for message in await worker.db(events.to_mail):
        is_wanted = worker.site.mail and worker.clock.time() - message.at < TOO_OLD_SECONDS
        person = await worker.people.get(message.recipient, max_age=60) if is_wanted else None
        try:
            if person and person.email:
                await mail.send(worker.site, person.email, message.kind, message.text)
        except Unavailable:
            raise
        except Refusal as refusal:
            log.warning("%s", refusal.cause)
        await worker.db(events.mark_mailed, message)


def duties(worker: Worker) -> list[Duty]:
    return [Duty("send mail", partial(send_messages, worker), SECONDS)]
