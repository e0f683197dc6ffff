"""Takes the place of smtplib.SMTP, and keeps what is sent."""

import contextlib
import smtplib

from support.fakes.faults import Down, Faulty, Refused, TimedOut


class FakeMailServer(Faulty):
    """A fault's pattern is sought in the recipient's address."""

    def __init__(self, clock):
        super().__init__(clock)
        self.messages = []

    def __call__(self, server, port, timeout):
        return contextlib.nullcontext(self)

    def send_message(self, message, to_addrs):
        (address,) = to_addrs
        try:
            self.through_faults(address, 20, lambda: self.messages.append(message))
        except (Down, TimedOut):
            raise ConnectionRefusedError("Connection refused") from None
        except Refused as refusal:
            raise smtplib.SMTPRecipientsRefused({address: (550, str(refusal).encode())}) from None

    def sent_to(self, name):
        own = [message for message in self.messages if message["To"].startswith(f"{name}@")]
        return " ".join(f"{message['Subject']} {message.get_content()}" for message in own)
