"""The test job's program. It looks around on its node, and prints one line of JSON into the job's log."""

import contextlib
import errno
import hashlib
import http.client
import importlib.util
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk.data import read_only

MARK = "gpudesk doctor: "
SECONDS = 5
AWAIT_CALL_SECONDS = 15
NOTEBOOK_NEEDS = ("gpudesk_notebook", "jupyterhub", "jupyterlab")


class HubGreeting(NamedTuple):
    fingerprint: str
    own_address: str
    seconds_ahead: float
    """Of this machine's clock against the hub's, to within a second."""


def greet_hub(address: str) -> HubGreeting:
    # As at a notebook's enrolment, the hub is known by its fingerprint. Nothing secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with contextlib.closing(http.client.HTTPSConnection(address, timeout=SECONDS, context=context)) as https:
        https.connect()
        certificate, own_address = https.sock.getpeercert(binary_form=True), https.sock.getsockname()[0]
        https.request("GET", "/")
        hub_time = parsedate_to_datetime(https.getresponse().headers["Date"]).timestamp() + 0.5
    return HubGreeting(hashlib.sha256(certificate or b"").hexdigest(), own_address, time.time() - hub_time)


def _reach_hub(host: str, enrolment_port: int, other_ports: list[int]) -> dict[str, Any]:
    def connect(port: int) -> None:
        socket.create_connection((host, port), SECONDS).close()

    with ThreadPoolExecutor() as threads:
        greeting = threads.submit(greet_hub, f"{host}:{enrolment_port}")
        calls = {enrolment_port: greeting} | {port: threads.submit(connect, port) for port in other_ports}
    closed = {
        port: str(getattr(error, "strerror", None) or error)[:100]
        for port, call in calls.items()
        if (error := call.exception())
    }
    return {"closed_ports": closed, "hub": None if enrolment_port in closed else greeting.result()}


def _is_called(port: int) -> bool | None:
    """Whether the hub's machine gets through. None if the port is taken."""
    try:
        server = socket.create_server(("", port))
    except OSError:
        return None
    with server:
        server.settimeout(AWAIT_CALL_SECONDS)
        try:
            server.accept()[0].close()
        except TimeoutError:
            return False
    return True


def _may_open(device: Path) -> bool:
    try:
        os.close(os.open(device, os.O_RDWR | os.O_NONBLOCK))
    except OSError as error:
        # The kernel asks the cgroup before the driver, so any other error means that the way was open.
        return error.errno not in (errno.EPERM, errno.EACCES)
    return True


def _has_user_namespaces() -> bool:
    """Tried as a kernel would: Ubuntu's AppArmor lets one be made, and then refuses what is done in it."""
    command = [sys.executable, "-I", "-S", read_only.__file__, "/usr", "--", "/bin/true"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _has_sandbox() -> bool:
    command = [
        "bwrap",
        "--unshare-all",
        "--unshare-user",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "/bin/true",
    ]
    return bool(shutil.which("bwrap")) and subprocess.run(command, capture_output=True).returncode == 0


def device_files() -> dict[str, Any]:
    gpus = sorted(Path("/dev").glob("nvidia[0-9]*"))
    return {"gpus": len(gpus), "open_gpus": [gpu.name for gpu in gpus if _may_open(gpu)]}


def main(host: str, enrolment_port: int, other_ports: list[int], own_port: int, shared: str) -> None:
    with ThreadPoolExecutor() as threads:
        is_called = threads.submit(_is_called, own_port)
        found = {
            **_reach_hub(host, enrolment_port, other_ports),
            **device_files(),
            "lacks": [name for name in NOTEBOOK_NEEDS if not importlib.util.find_spec(name)],
            "sees_shared": os.path.lexists(shared),
            "has_user_namespaces": _has_user_namespaces(),
            "has_sandbox": _has_sandbox(),
            "is_called": is_called.result(),
        }
    report(found)


def report(found: dict[str, Any]) -> None:
    print(f"\n{MARK}{json.dumps(found)}", flush=True)
    # So that NFS has it by the time that the job has ended. /dev/null takes no fsync.
    with contextlib.suppress(OSError):
        os.fsync(sys.stdout.fileno())


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
