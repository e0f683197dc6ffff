"""Keeps what each service logs."""

import logging
from contextlib import ExitStack, contextmanager
from unittest import mock

from jupyterhub.spawner import SpawnException


class Logs(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    @contextmanager
    def collecting(self):
        """JupyterHub would set the whole process's logging up for itself."""
        with ExitStack() as undo:
            undo.enter_context(mock.patch("jupyterhub.app.JupyterHub._configure_logging", lambda app: None))
            undo.enter_context(mock.patch("jupyterhub.app.JupyterHub.init_logging", lambda app: None))
            undo.enter_context(mock.patch("logging.config.fileConfig"))
            for logger in map(logging.getLogger, ("gpudesk", "JupyterHub", "tornado")):
                undo.enter_context(mock.patch.multiple(logger, handlers=[self], propagate=False))
                undo.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.INFO)
            yield

    def emit(self, record):
        self.records.append((record.threadName, record, self.format(record)))

    def of(self, service):
        return "\n".join(text for thread, _, text in self.records if thread == service)

    def crashes(self):
        """Exceptions that no code of gpudesk's was ready for."""
        starts = ("Failed to ", "Failed on ", "Uncaught exception")
        return [
            text
            for _, record, text in self.records
            if record.exc_info
            and text.startswith(starts)
            and not isinstance(record.exc_info[1], SpawnException)
        ]
