"""visits.py FUNCTION: what a student and an instructor do with the rehearsal's hub, through HTTPS."""

import io
import os
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import requests
import websocket

import support.hub
from support.courses import DONE
from support.waiting import until

LIVE = Path(os.environ["REHEARSAL"], "live")
NAME = "gpu.example.test"
PATIENCE = 1200
HAND_IN = "/data/courses/ml/hand-in/student/answer.txt"
OPEN_GPUS = """
for number in 0, 1:
    try:
        open(f"/dev/nvidia{number}")
    except OSError as error:
        print(error.strerror)
"""
WRITE = """
try:
    open("/data/numbers/mine", "w")
except OSError as error:
    print(error.strerror)
"""
PANEL = """
from gpudesk_notebook.status import status_file
print(status_file.read())
"""


def new_session() -> requests.Session:
    session = requests.Session()
    session.trust_env, session.verify = False, str(LIVE / "tls.crt")
    return session


def hub_at(host: str, token: str) -> support.hub.Hub:
    return support.hub.Hub(SimpleNamespace(url=f"https://{host}", admin_token=token))


support.hub.new_session, support.hub.REPLY_SECONDS = new_session, PATIENCE
os.environ["WEBSOCKET_CLIENT_CA_BUNDLE"] = str(LIVE / "tls.crt")
hub = hub_at(NAME, os.environ["ADMIN_TOKEN"])


def expect(what: str, wanted: object, got: object) -> None:
    if wanted != got:
        sys.exit(f"FAILED: {what}: wanted {wanted!r}, got {got!r}")
    print(f"PASSED: {what}", flush=True)


def kernel(id: str | None = None) -> support.hub.Kernel:
    """Jupyter hangs up on a kernel that takes over a minute to start, as one in an image does here."""
    own = hub_at(f"student.{NAME}", hub.token("student"))
    id = id or own.request("POST", "/user/student/api/kernels").json()["id"]

    def answering() -> support.hub.Kernel | None:
        with suppress(websocket.WebSocketException):
            (cells := own.kernel("student", id=id)).run("pass")
            return cells
        return None

    return until(answering, PATIENCE, every=10)


def start(profile: str = "a6000", **options: object) -> support.hub.Kernel:
    stop()
    # Slurm may not have the student yet, or its node.
    until(lambda: hub.ask("student", profile=profile, **options).ok, PATIENCE, every=20)
    until(lambda: (hub.server("student") or {"ready": True})["ready"], PATIENCE, every=10)
    expect("the notebook starts", True, hub.is_ready("student"))
    return kernel()


def stop() -> None:
    if hub.server("student"):
        hub.api("DELETE", "users/student/server")
        until(lambda: not hub.server("student"), PATIENCE, every=5)


def notebook() -> None:
    _, page = hub.log_in("student", "password of student")
    expect("the student signs in", f"https://{NAME}/hub/spawn", page.url)
    cells = start()
    expect("a cell runs on the node", "42 gpu1", cells.run("import os; print(6 * 7, os.uname()[1][:4])"))
    expect(
        "the job can open one GPU, and not the other",
        ["No such device or address", "Operation not permitted"],
        sorted(cells.run(OPEN_GPUS).splitlines()),
    )
    cells.run("with open('kept', 'wb') as file: file.write(os.urandom(2**20) * 200)")
    shown = until(lambda: re.search(r"0\.2 of 1\.0 GB", cells.run(PANEL)), PATIENCE, every=20)
    expect("the panel shows the home's quota over NFS", "0.2 of 1.0 GB", shown[0])


def handed_in() -> bytes:
    path, token = "/services/gpudesk/courses/ml", hub.token("instructor")
    reply = hub.request("POST", path, token, data={"action": "pack-hand-ins"})
    assert reply.ok, reply.text
    return zipfile.ZipFile(io.BytesIO(reply.content)).read("student/answer.txt")


def course() -> None:
    data_set = {"name": "numbers", "folder": "/data/courses/ml/material/numbers", "description": "Numbers"}
    hub.act("instructor", "data", "withdraw-data-set", name="numbers")
    done = hub.act("instructor", "data", "register-data-set", groups="course-ml", **data_set)
    expect("the instructor registers a data set", DONE, done)
    cells = start("ml:a6000", data=["numbers"])
    expect("a cell reads the data set", "7", cells.run("print(open('/data/numbers/number').read())"))
    expect("it cannot write there", "Read-only file system", cells.run(WRITE))
    cells.run(f"with open('{HAND_IN}', 'w') as file: file.write('42')")
    expect("the instructor downloads the hand-in", b"42", handed_in())


def image() -> None:
    code = "import os; print(os.environ['APPTAINER_CONTAINER'].startswith('/data/images/base/'))"
    expect("a cell runs in the image", "True", start(image="base").run(code))


def remember() -> None:
    cells = start()
    cells.run("answer = 42")
    (LIVE / "kernel").write_text(cells.id)


def recall() -> None:
    path, token = "/user/student/api/kernels", hub.token("student")
    until(
        lambda: (
            hub_at(f"student.{NAME}", token).request("GET", path, allow_redirects=False).status_code == 200
        ),
        PATIENCE,
        every=10,
    )
    expect(
        "the kernel outlives the services", "42", kernel((LIVE / "kernel").read_text()).run("print(answer)")
    )


def nothing_is_lost() -> None:
    cells = start("ml:a6000", data=["numbers"])
    code = "import os; print(os.path.getsize('kept') >> 20, open('/data/numbers/number').read())"
    expect("the course's card, the home and the data set are there", "200 7", cells.run(code))
    expect("the hand-in is there", b"42", handed_in())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
