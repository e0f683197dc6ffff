"""Where a job that has started proves whose it is, gets its token and certificate, and reports its port.

It listens apart from the hub's own port, which asks for the very certificate that is handed out here.
"""

import hashlib
import json
import ssl
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, Field, ValidationError
from tornado import httpserver, web

from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.job_config import JobConfig
from gpudesk_spawner.launch.certificates import Authority
from gpudesk_spawner.launch.job_config import build_job_config
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import Running, Starting

MAX_BODY_BYTES = 8192


class Claim(BaseModel):
    launch: str
    job_id: str
    restarts: int
    secret: str = Field(min_length=16)
    """Chosen by the job. It lets the same run repeat a call whose reply was lost."""
    port: int | None = Field(default=None, ge=1024, le=65535)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.secret.encode()).hexdigest()


def refuse(why: str) -> NotAllowed:
    return NotAllowed(f"The hub does not accept this job: {why}.", "Start a new notebook from the hub.")


def read_claim(payload: str | bytes) -> Claim:
    try:
        return Claim.model_validate_json(payload)
    except ValidationError:
        raise refuse("its request cannot be read") from None


class EnrolmentHandler(web.RequestHandler):
    """Each back end has a subclass, as its jobs have their own way to prove who they are."""

    prefix: ClassVar[str] = ""

    def initialize(self, manager: NotebookManager, users: Any, authority: Authority) -> None:
        self.manager, self._users, self._authority = manager, users, authority

    async def identify(self, step: str) -> tuple[Any, Claim]:
        """The spawner whose job calls, and what the job says. Refuses any other caller."""
        raise NotImplementedError

    def find_spawner(self, claim: Claim) -> Any:
        spawners = (spawner for user in self._users.values() for spawner in user.spawners.values())
        return next(
            (s for s in spawners if s.notebook and s.notebook.launch.tag.launch == claim.launch), None
        )

    def job_config(self, spawner: Any, run: Starting) -> JobConfig:
        return build_job_config(self.manager, spawner, run, self._authority)

    async def post(self, step: str) -> None:
        try:
            spawner, claim = await self.identify(step)
            if step == "enrol":
                self.write(dict(self.job_config(spawner, _note_enrolled(spawner.notebook, claim))))
            else:
                _note_ready(spawner.notebook, claim)
                self.write({})
        except Refusal as refusal:
            self.set_status(refusal.status)
            self.write(json.dumps({"message": str(refusal)}))


def _note_enrolled(notebook: Notebook, claim: Claim) -> Starting:
    run = notebook.state
    if not isinstance(run, Starting) or run.enrolled not in ("", claim.digest):
        raise refuse("this run of it has enrolled already")
    notebook.move_to(replace(run, enrolled=claim.digest))
    return run


def _note_ready(notebook: Notebook, claim: Claim) -> None:
    run = notebook.state
    if not isinstance(run, Starting | Running) or run.enrolled != claim.digest or not claim.port:
        raise refuse("it has not enrolled")
    if isinstance(run, Starting):
        notebook.move_to(Running(run.job_id, run.restarts, run.node, run.enrolled, claim.port))


def listen(app: Any, manager: NotebookManager, handlers: Sequence[type[EnrolmentHandler]]) -> None:
    """Until the manager is closed."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(app.internal_ssl_cert, app.internal_ssl_key)
    authority = Authority(Path(app.internal_certs_location), "notebooks-ca")
    arguments = {"manager": manager, "users": app.users, "authority": authority}
    routes = web.Application([(f"{one.prefix}/(enrol|ready)", one, arguments) for one in handlers])
    server = httpserver.HTTPServer(
        routes, ssl_options=context, max_body_size=MAX_BODY_BYTES, idle_connection_timeout=30, body_timeout=30
    )
    server.listen(manager.site.hub.enrolment_port, "0.0.0.0")
    manager.on_close.callback(server.stop)
