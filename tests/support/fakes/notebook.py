"""What a notebook's job does once Slurm has started it: enrol, listen, and say that it is ready. It has no kernels."""

import asyncio
import json
import secrets
import shlex
import ssl
import tempfile
from pathlib import Path

import aiohttp
from aiohttp import web

from support.fakes.slurm import credential


class FakeNotebook:
    """One run of a job."""

    def __init__(self, job, address):
        line = next(line for line in job.script.splitlines() if "gpudesk_notebook.start" in line)
        self.url, self.fingerprint, launch = shlex.split(line)[4:7]
        self.claim = {
            "launch": launch,
            "job_id": job.id,
            "restarts": job.restarts,
            "secret": secrets.token_hex(),
        }
        self.uid, self.address = job.uid, address
        self.config = None
        """What the hub gave it when it enrolled."""
        self.rejection = ""
        self.farewells = []
        """What the hub has said before ending it."""

    @property
    def token(self):
        return self.config["environment"]["JUPYTERHUB_API_TOKEN"]

    async def call(self, step, uid=None, address=None, **details):
        """The hub's status and reply."""
        connector = aiohttp.TCPConnector(
            ssl=aiohttp.Fingerprint(bytes.fromhex(self.fingerprint)), local_addr=(address or self.address, 0)
        )
        body = credential(uid or self.uid, json.dumps(self.claim | details))
        async with aiohttp.ClientSession(connector=connector) as session:
            reply = await session.post(f"{self.url}/{step}", data=body)
            return reply.status, await reply.json(content_type=None)

    async def _insist(self, step, **details):
        while True:
            try:
                status, reply = await self.call(step, **details)
            except aiohttp.ClientError:
                status = 503
            if status < 500:
                self.rejection = "" if status == 200 else reply["message"]
                return reply
            await asyncio.sleep(0.05)

    async def run(self):
        """Until it is cancelled, or the hub turns it away."""
        config = await self._insist("enrol")
        if self.rejection:
            return
        self.config, runner = (
            config,
            web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=0.01),
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, self.address, 0, ssl_context=_tls(config["files"])).start()
            await self._insist("ready", port=runner.addresses[0][1])
            while not self.rejection:
                await asyncio.Future()
        finally:
            await runner.cleanup()

    async def _answer(self, request):
        if request.path == "/gpudesk/ending":
            self.farewells.append((await request.json())["farewell"])
        return web.json_response({"job_id": self.claim["job_id"]})


def _tls(files):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=files["tls-ca.crt"])
    context.verify_mode = ssl.CERT_REQUIRED
    with tempfile.TemporaryDirectory() as folder:
        (pair := Path(folder, "pair.pem")).write_text(files["tls.key"] + files["tls.crt"])
        context.load_cert_chain(pair)
    return context
