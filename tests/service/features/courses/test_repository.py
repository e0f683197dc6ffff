"""A course's material in Git, on a real server on loopback."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpudesk.core import deployment
from gpudesk.features.courses import bundles
from gpudesk.features.courses.material import FOLLOW_SECONDS
from support.assignments import Assignment
from support.courses import DONE, IN_THREE_WEEKS, SETTINGS
from support.in_process.courses import Course

TOKEN = "glpat-not-for-students"


class Git(BaseHTTPRequestHandler):
    """git's own http-backend. What is below /private needs the token."""

    def do_GET(self):
        path, _, query = self.path.partition("?")
        wanted = f"Basic {base64.b64encode(f'oauth2:{self.server.token}'.encode()).decode()}"
        if path.startswith("/private") and self.headers["Authorization"] != wanted:
            self.send_error(401)
            return
        request = {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": f"/{path.split('/', 2)[2]}",
            "QUERY_STRING": query,
        }
        request |= {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH": os.environ["PATH"],
        }
        request["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(["git", "http-backend"], input=body, env=request, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 %d -\r\n%b" % (404 if answer.startswith(b"Status") else 200, answer))

    do_POST = do_GET


@pytest.fixture
def server(tmp_path):
    def commit(**files):
        for name, text in files.items():
            (tmp_path / "ml" / name).write_text(text)
        subprocess.run(
            "git add -A && git -c user.name=T -c user.email=t@example.edu commit -qm x",
            shell=True,
            cwd=tmp_path / "ml",
            check=True,
        )

    subprocess.run(["git", "init", "-q", tmp_path / "ml"], check=True)
    commit(slides="week 1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Git) as server:
        server.root, server.token, server.commit = str(tmp_path), TOKEN, commit
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_wrong_address_or_token_is_caught_when_it_is_saved(hub, server):
    course = Course(hub)

    def save(address, **more):
        return course.act("change-course", **SETTINGS, material=address, **more)

    assert "no public repository" in save(f"{server.url}/public/typo")[1]
    assert "A private one needs a token" in save(f"{server.url}/private/ml")[1]
    assert "does not take the token" in save(f"{server.url}/private/ml", material_token="wrong")[1]
    assert "could read the token" in save("http://git.example.edu/ml", material_token=TOKEN)[1]
    assert save(f"{server.url}/public/ml") == DONE
    server.server_close()
    assert "cannot reach 127.0.0.1" in save(f"{server.url}/public/other")[1]
    assert save(f"{server.url}/public/other", material_is_right="on") == DONE


def test_students_get_a_private_repositorys_files_and_never_its_token(cluster, hub, server):
    course = Course(hub, material=f"{server.url}/private/ml", material_token=TOKEN)
    course.enrol("student1")
    asking = Assignment(course)

    def files():
        answer = asking.ask("student1", "fetch-assignment", assignment="repository")
        return answer["status"] == 200 and bundles.unpack(base64.b64decode(answer["result"]))

    assert cluster.until(files) == {"slides": b"week 1"}
    link = hub.log_in("student1")[0].get(f"{cluster.url}/hub/course/{course.name}")
    assert link.url.partition("#")[0].endswith(f"{course.name}%2Frepository")
    seen = [
        course.page(),
        link.text,
        str(cluster.sql("SELECT * FROM courses")),
        *map(cluster.log, ("portal", "worker")),
    ]
    assert not any(TOKEN in text for text in seen)

    assert course.act("change-course", **SETTINGS, material=f"{server.url}/private/ml") == DONE
    server.commit(sheet="week 2")
    cluster.clock.advance(FOLLOW_SECONDS)
    cluster.until(lambda: "sheet" in files())
    assert course.act("copy-course", short_name="next", title="Next", last_day=IN_THREE_WEEKS) == DONE
    server.token = "withdrawn"
    cluster.clock.advance(FOLLOW_SECONDS)
    cluster.until(lambda: "not up to date" in course.page())
    assert "sheet" in files()

    def is_kept():
        return any(
            TOKEN.encode() in file.read_bytes() for file in deployment.kept_files(cluster.site).iterdir()
        )

    assert course.act("change-course", **SETTINGS) == DONE
    assert is_kept()
    assert Course(hub, name="next").act("delete-course") == DONE
    assert not is_kept()
