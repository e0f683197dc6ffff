"""Where a job that has started proves whose it is, gets its token and certificate, and reports its port.

It listens apart from the hub's own port, which asks for the very certificate that is handed out here.
"""

import asyncio
import hashlib
import json
import ssl
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from tornado import httpserver, web

from gpudesk.adapters.slurm import munge
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.life import Running, Starting
from gpudesk_spawner.notebook import Notebook
from gpudesk_spawner.spawner import GpudeskSpawner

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
    def initialize(self, users: Any) -> None:
        self._users = users

    async def post(self, step: str) -> None:
        try:
            spawner, notebook, claim = await self.identify(step)
            self.write(_enrol(spawner, notebook, claim) if step == "enrol" else _announce(notebook, claim))
        except Refusal as refusal:
            self.set_status(refusal.status)
            self.write(json.dumps({"message": str(refusal)}))

    async def identify(self, step: str) -> tuple[GpudeskSpawner, Notebook, Claim]:
        uid, payload = await munge.decode(
            the_desk().adapters.slurm, self.request.body.decode(errors="replace")
        )
        claim = read_claim(payload)
        spawner, notebook = self._find(uid, claim)
        await self._check_run(notebook, claim, ask_slurm=step == "enrol")
        return spawner, notebook, claim

    def _find(self, uid: int, claim: Claim) -> tuple[GpudeskSpawner, Notebook]:
        for user in self._users.values():
            for spawner in user.spawners.values():
                notebook = spawner.notebook
                if notebook and (notebook.launch.tag.launch, notebook.launch.uid) == (claim.launch, uid):
                    return spawner, notebook
        raise refuse("no server of this user waits for it")

    async def _check_run(self, notebook: Notebook, claim: Claim, ask_slurm: bool) -> None:
        def is_current() -> bool:
            run = notebook.life
            return isinstance(run, Starting | Running) and (run.job_id, run.restarts) == (
                claim.job_id,
                claim.restarts,
            )

        if ask_slurm and not is_current() and not await notebook.check_now() and not notebook.has_ended:
            raise Unavailable("Slurm cannot confirm this job at the moment.", "Try again.")
        if not is_current():
            raise refuse("Slurm does not say that it is running")
        assert isinstance(notebook.life, Starting | Running)
        node = notebook.life.node
        try:
            addresses = await asyncio.get_running_loop().getaddrinfo(node, None)
        except OSError as error:
            raise Unavailable(
                f"The hub cannot look the node {node} up ({error}).", "Check its DNS."
            ) from None
        if self.request.remote_ip not in {address[4][0] for address in addresses} or not is_current():
            raise refuse(f"it calls from {self.request.remote_ip}, which is not its node {node}")


def _enrol(spawner: GpudeskSpawner, notebook: Notebook, claim: Claim) -> dict[str, Any]:
    run = notebook.life
    if not isinstance(run, Starting) or run.enrolled not in ("", claim.digest):
        raise refuse("this run of it has enrolled already")
    notebook.move_to(replace(run, enrolled=claim.digest))
    return spawner.welcome_job(run)


def _announce(notebook: Notebook, claim: Claim) -> dict[str, Any]:
    run = notebook.life
    if not isinstance(run, Starting | Running) or run.enrolled != claim.digest or not claim.port:
        raise refuse("it has not enrolled")
    if isinstance(run, Starting):
        notebook.move_to(Running(run.job_id, run.restarts, run.node, run.enrolled, claim.port))
    return {}


def listen(app: Any, port: int, handlers: dict[str, type[EnrolmentHandler]]) -> None:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(app.internal_ssl_cert, app.internal_ssl_key)
    routes = web.Application(
        [(f"{path}/(enrol|ready)", handler, {"users": app.users}) for path, handler in handlers.items()]
    )
    server = httpserver.HTTPServer(
        routes, ssl_options=context, max_body_size=MAX_BODY_BYTES, idle_connection_timeout=30, body_timeout=30
    )
    server.listen(port, "0.0.0.0")
