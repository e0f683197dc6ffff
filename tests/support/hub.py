"""The hub's REST API and its login form, as a program uses them."""

import html
import json
import re
import threading
import time
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests
import websocket

from gpudesk_spawner.launch.on_demand import is_gpu_server
from gpudesk_trial import cluster
from support.waiting import until

ESCAPES = r"\x1b\[[0-9;?]*[a-zA-Z]|\x1b\].*?\x07|\r"

REPLY_SECONDS = 120


def new_session():
    session = requests.Session()
    session.trust_env = False
    return session


class Hub:
    def __init__(self, trial):
        self.trial = trial

    def request(self, method, path, token=None, **settings):
        headers = {"Authorization": f"token {token or self.trial.admin_token}"}
        with new_session() as session:
            return session.request(
                method, self.trial.url + path, headers=headers, **{"timeout": REPLY_SECONDS, **settings}
            )

    def api(self, method, path, token=None, **settings):
        return self.request(method, f"/hub/api/{path}", token, **settings)

    def token(self, user):
        self.api("POST", f"users/{user}")
        return self.api("POST", f"users/{user}/tokens").json()["token"]

    def ask(self, user, server="", token=None, **options):
        """Returns when the server is ready, is refused, or has waited for ten seconds."""
        return self.api("POST", _server_path(user, server), token, json=options)

    def submit(self, user, server="", profile="rtx2080ti", **options):
        """Returns as soon as Slurm has the job."""
        self.api("POST", f"users/{user}")
        with suppress(requests.ReadTimeout):
            reply = self.api(
                "POST", _server_path(user, server), json={"profile": profile, **options}, timeout=0.3
            )
            assert reply.ok, reply.text
        return until(lambda: self.job_id(user, server), every=0.1)

    def start(self, user, server="", profile="rtx2080ti", **options):
        self.api("POST", f"users/{user}")
        reply = self.ask(user, server, profile=profile, **options)
        assert reply.ok, reply.text
        self.until_ready(user, server)
        return self.job_id(user, server)

    def server(self, user, server=""):
        """None unless it is starting or running."""
        model = self.api("GET", f"users/{user}").json().get("servers", {}).get(server)
        return model if model and (model["ready"] or model["pending"]) else None

    def job_id(self, user, server=""):
        return ((self.server(user, server) or {}).get("state") or {}).get("job_id")

    def is_ready(self, user, server=""):
        return bool((self.server(user, server) or {}).get("ready"))

    def until_ready(self, user, server="", seconds=120):
        until(lambda: self.is_ready(user, server), seconds)

    def stop(self, user, server=""):
        reply = self.api("DELETE", _server_path(user, server))
        assert reply.ok, reply.text
        self.until_gone(user, server)

    def servers(self):
        """Every server that is starting or running, by user and name."""
        found, offset = {}, 0
        while users := self.api("GET", "users", params={"state": "active", "offset": offset}).json():
            found |= {
                (user["name"], name): model for user in users for name, model in user["servers"].items()
            }
            offset += len(users)
        return found

    def stop_all(self):
        def stop(key):
            self.stop(*key)
            self.api("DELETE", _server_path(*key), json={"remove": bool(key[1])})

        with ThreadPoolExecutor(40) as threads:
            list(threads.map(stop, [key for key in self.servers() if not is_gpu_server(key[1])]))
        until(lambda: not self.servers())

    def empty_cluster(self):
        self.trial.run("systemctl", "start", "slurmctld")
        if not cluster.is_bare():
            self.trial.run("systemctl", "start", "hub")
            self.stop_all()
        self.trial.cancel_every_job()

    def progress(self, user, server=""):
        """The queue page's stream of events."""
        with self.api("GET", f"{_server_path(user, server)}/progress", stream=True) as reply:
            yield from (json.loads(line[5:]) for line in reply.iter_lines(1) if line.startswith(b"data:"))

    def event(self, user, wanted, server=""):
        return next(event for event in self.progress(user, server) if wanted(event))

    def me(self, token):
        return self.request("GET", "/services/gpudesk/api/me", token)

    def page(self, user, path):
        return self.request("GET", f"/services/gpudesk/{path}", self.token(user))

    def act(self, user, path, action, uploads=None, **fields):
        """Send one of the portal's forms. Returns the status, and the alert that a refusal shows."""
        form = {"data": {"action": action, **fields}, "files": [("files", one) for one in uploads or ()]}
        reply = self.request(
            "POST", f"/services/gpudesk/{path}", self.token(user), **form, allow_redirects=False
        )
        alert = re.search(r'role="alert">(.*?)</p>', reply.text, re.S)
        return reply.status_code, html.unescape(alert[1]) if alert else ""

    def refusal(self, user, **options):
        self.api("POST", f"users/{user}")
        reply = self.ask(user, **options)
        assert 400 <= reply.status_code < 500, reply.text
        return reply.json()["message"]

    def submit_form(self, path, fields, session=None):
        """Fill a page's form in, as a browser without JavaScript would. Returns the session and the reply."""
        session = session or new_session()
        page = session.get(self.trial.url + path)
        xsrf = re.search(r'xsrf_token: "(.*?)"', page.text)[1]
        return session, session.post(page.url, data={"_xsrf": xsrf, **fields})

    def log_in(self, name, password=None, code=""):
        password = self.trial.password(name) if password is None else password
        return self.submit_form("/hub/login", {"username": name, "password": password, "otp": code})

    def home(self, user):
        return html.unescape(self.log_in(user)[0].get(f"{self.trial.url}/hub/home").text)

    def until_gone(self, user, server="", seconds=90):
        until(lambda: self.server(user, server) is None, seconds)

    def position(self, user, server=""):
        return self.event(user, lambda event: event.get("position"), server)["position"]

    def kernel(self, user, server="", id=None):
        return Kernel(self, f"/user/{user}/{server}".rstrip("/"), id)

    def terminal(self, user, name=None):
        return Terminal(self, f"/user/{user}", name)


def _connect(hub, path):
    url = hub.trial.url.replace("http", "ws") + path
    header = [f"Authorization: token {hub.trial.admin_token}"]
    socket = websocket.create_connection(url, header=header, timeout=120, http_no_proxy=["*"])
    threading.Thread(target=_keep_open, args=[weakref.ref(socket)], daemon=True).start()
    return socket


def _keep_open(socket):
    """Jupyter closes a socket whose pings go unanswered for a minute, and they are read only with a reply."""
    with suppress(OSError, websocket.WebSocketException):
        while alive := socket():
            alive.pong()
            del alive
            time.sleep(10)


class Terminal:
    def __init__(self, hub, base, name):
        reply = hub.request(
            *(("GET", f"{base}/api/terminals/{name}") if name else ("POST", f"{base}/api/terminals"))
        )
        assert reply.ok, reply.text
        self.socket = _connect(hub, f"{base}/terminals/websocket/{reply.json()['name']}")
        self.greeting = ""

    def send(self, line):
        self.socket.send(json.dumps(["stdin", f"{line}\r"]))

    def run(self, line):
        """What the line prints. What the terminal showed before the first is in `greeting`."""
        mark, shown = uuid.uuid4().hex[:8], ""
        self.send(f"echo {mark}'<'; {line}; echo {mark}'>'")
        while f"{mark}>" not in shown:
            kind, *rest = json.loads(self.socket.recv())
            assert kind != "disconnect", shown
            shown += rest[0] if kind == "stdout" else ""
        before, _, printed = re.sub(ESCAPES, "", shown).partition(f"{mark}<")
        self.greeting = self.greeting or before
        return printed.partition(f"{mark}>")[0].strip()


class Kernel:
    def __init__(self, hub, base, id):
        reply = (
            hub.request("GET", f"{base}/api/kernels/{id}")
            if id
            else hub.request("POST", f"{base}/api/kernels")
        )
        assert reply.ok, reply.text
        self.id = reply.json()["id"]
        self.socket = _connect(hub, f"{base}/api/kernels/{self.id}/channels")

    def send(self, code, metadata=None, allow_stdin=False):
        content = {"code": code, "silent": False, "user_expressions": {}, "allow_stdin": allow_stdin}
        return self._send("shell", "execute_request", content, metadata)

    def _send(self, channel, kind, content, metadata=None):
        header = {
            "msg_id": uuid.uuid4().hex,
            "msg_type": kind,
            "session": self.id,
            "username": "",
            "version": "5.3",
        }
        message = {
            "header": header,
            "parent_header": {},
            "metadata": metadata or {},
            "content": content,
            "channel": channel,
        }
        self.socket.send(json.dumps(message))
        return header["msg_id"]

    def run(self, code, metadata=None, typed=None):
        """What the code prints."""
        asked, printed = self.send(code, metadata, typed is not None), ""
        while True:
            message = json.loads(self.socket.recv())
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != asked:
                continue
            assert kind != "error", "\n".join(content["traceback"])
            if kind == "input_request":
                self._send("stdin", "input_reply", {"value": typed})
            printed += content["text"] if kind == "stream" else ""
            if kind == "status" and content["execution_state"] == "idle":
                return printed.strip()


def _server_path(user, server):
    return f"users/{user}/servers/{server}" if server else f"users/{user}/server"
