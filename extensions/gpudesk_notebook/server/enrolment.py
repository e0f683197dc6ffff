"""The job's calls to the hub, made before it has a token or a certificate."""

import hashlib
import http.client
import json
import math
import os
import shutil
import ssl
import subprocess
import sys
import time
from typing import Any, cast
from urllib.parse import urlsplit

from gpudesk.adapters.slurm.job_request import START_MINUTES
from gpudesk.core.job_config import JobConfig
from gpudesk_notebook.job import pod

LONGEST_PAUSE = 3.0


class Rejected(Exception):
    pass


class Enrolment:
    def __init__(self, url: str, fingerprint: str, launch: str) -> None:
        self._hub, self._path, self.fingerprint = urlsplit(url).netloc, urlsplit(url).path, fingerprint
        # Looked up now: the PATH is hidden while JupyterLab is imported.
        self._munge = shutil.which("munge") or "munge"
        # A job's script keeps this deadline. A pod has no script.
        self._gives_up_at = time.monotonic() + START_MINUTES * 60 if pod.name() else math.inf
        self._claim = {
            "launch": launch,
            "job_id": pod.name() or os.environ["SLURM_JOB_ID"],
            "restarts": int(os.environ.get("SLURM_RESTART_COUNT", "0")),
            "secret": os.urandom(16).hex(),
        }

    def enrol(self) -> JobConfig:
        return cast(JobConfig, self.call("enrol"))

    def call(self, step: str, **details: object) -> dict[str, Any]:
        """Blocks until the hub says yes or no. A hub that is down is waited for, but not for ever."""
        pause, last_problem = 0.2, ""
        while True:
            try:
                status, reply = self._post(step, json.dumps({**self._claim, **details}))
                if status == 200:
                    return reply
                if status < 500:
                    raise Rejected(reply.get("message", status))
                problem = reply.get("message", status)
            except (OSError, ValueError, http.client.HTTPException, subprocess.SubprocessError) as error:
                problem = str(error)
            if time.monotonic() > self._gives_up_at:
                raise Rejected(
                    f"The hub at {self._hub} gave no answer for {START_MINUTES} minutes: {problem}"
                )
            if problem != last_problem:
                print(f"gpudesk: waiting for the hub at {self._hub}: {problem}", file=sys.stderr, flush=True)
            time.sleep(pause)
            pause, last_problem = min(pause * 2, LONGEST_PAUSE), problem

    def _post(self, step: str, payload: str) -> tuple[int, dict[str, Any]]:
        # The job has no authority's certificate yet. It knows the hub by the fingerprint of its own.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(self._hub, timeout=60, context=context)
        try:
            connection.connect()
            if (
                hashlib.sha256(connection.sock.getpeercert(binary_form=True) or b"").hexdigest()
                != self.fingerprint
            ):
                raise Rejected(f"The server at {self._hub} is not the hub that submitted this job.")
            if pod.name():
                connection.request("POST", f"{self._path}/{step}", payload, pod.proof())
            else:
                credential = subprocess.run(
                    [self._munge], input=payload.encode(), stdout=subprocess.PIPE, check=True, timeout=30
                )
                connection.request("POST", f"/{step}", credential.stdout)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()
