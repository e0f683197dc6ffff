"""A job proves whose it is with MUNGE, and Slurm confirms that it runs on the node that it calls from."""

import asyncio
from typing import Any

from gpudesk.adapters.slurm import munge
from gpudesk.core.errors import Unavailable
from gpudesk_spawner.launch.enrolment import Claim, EnrolmentHandler, read_claim, refuse
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import Running, Starting


class JobEnrolment(EnrolmentHandler):
    async def identify(self, step: str) -> tuple[Any, Claim]:
        credential = self.request.body.decode(errors="replace")
        uid, payload = await munge.decode(self.manager.adapters.slurm, credential)
        claim = read_claim(payload)
        spawner = self.find_spawner(claim)
        if spawner is None or spawner.notebook.launch.uid != uid:
            raise refuse("no server of this user waits for it")
        await self._check_run(spawner.notebook, claim, ask_slurm=step == "enrol")
        return spawner, claim

    async def _check_run(self, notebook: Notebook, claim: Claim, ask_slurm: bool) -> None:
        def is_current() -> bool:
            run = notebook.state
            return isinstance(run, Starting | Running) and (run.job_id, run.restarts) == (
                claim.job_id,
                claim.restarts,
            )

        if ask_slurm and not is_current() and not await notebook.check_now() and not notebook.has_ended:
            raise Unavailable("Slurm cannot confirm this job at the moment.", "Try again.")
        if not is_current():
            raise refuse("Slurm does not say that it is running")
        assert isinstance(notebook.state, Starting | Running)
        node = notebook.state.node
        try:
            addresses = await asyncio.get_running_loop().getaddrinfo(node, None)
        except OSError as error:
            raise Unavailable(
                f"The hub cannot look the node {node} up ({error}).", "Check its DNS."
            ) from None
        if self.request.remote_ip not in {address[4][0] for address in addresses} or not is_current():
            raise refuse(f"it calls from {self.request.remote_ip}, which is not its node {node}")
