"""Keeps what each service logs."""

import logging


class Logs(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append((record.threadName, record, self.format(record)))

    def of(self, service):
        return "\n".join(text for thread, _, text in self.records if thread == service)

    def crashes(self):
        """Exceptions that no code of gpudesk's was ready for."""
        starts = ("Failed to ", "Failed on ", "Uncaught exception")
        return [text for _, record, text in self.records if record.exc_info and text.startswith(starts)]
