"""What the last release's manual shows still works. tests/fixtures/release/record.py made the list."""

import http.server
import json
import os
import socketserver
import subprocess
import sys
import threading

import numpy as np
import pytest

from gpudesk.app.cli.main import command_line
from gpudesk.app.site import Site, load_site
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training.observation import Observation
from gpudesk.features.cloud.training.policy import load_policy
from gpudesk.features.images.catalogue import Application
from support.release import RECORDED, commands_of, keys_of

RELEASED = json.loads(RECORDED.read_text())
PANEL = """
from IPython import InteractiveShell
from gpudesk_notebook import panel
shell = InteractiveShell.instance()
shell.extension_manager.load_extension("gpudesk_notebook")
for shown in (panel(), shell.run_line_magic("gpudesk", "")):
    print("application/vnd.jupyter.widget-view+json" in shown._repr_mimebundle_())
    shown.close()
"""
# The trial has the real visdom. This one posts as that does.
VISDOM = """
class Visdom:
    def text(self, text):
        return self._handle_post("http://localhost:8097/events", text)
"""
CONFIGURE = """
from traitlets.config import Config
from gpudesk_spawner import configure
configure(c := Config())
from batchspawner import SlurmSpawner
print(issubclass(c.JupyterHub.spawner_class, SlurmSpawner), c.JupyterHub.template_vars["site_name"])
"""


def program(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def changes(released, now, path=""):
    """The paths at which something is gone or differs. What has been added is no change."""
    if isinstance(released, dict) and isinstance(now, dict):
        return [
            change
            for key, value in released.items()
            for change in (changes(value, now[key], f"{path}/{key}") if key in now else [f"{path}/{key}"])
        ]
    return [] if released == now else [f"{path}: {released} is now {now}"]


def test_every_command_takes_its_options_and_arguments_and_requires_no_new_one():
    now = commands_of(command_line())
    for command, options in RELEASED["commands"].items():
        for name, facts in options.items():
            # A further choice breaks nothing.
            if found := now.get(command, {}).get(name):
                found[-1] = [choice for choice in found[-1] if choice in facts[-1]]
    # The changelog has the upgrade step for this default.
    assert [change.partition(":")[0] for change in changes(RELEASED["commands"], now)] == [
        "/gpudesk burst train/--policy"
    ]
    required = {
        (command, name)
        for command in RELEASED["commands"]
        for name, facts in now[command].items()
        if facts[0]
    }
    assert [(command, name) for command, name in required if name not in RELEASED["commands"][command]] == []


@pytest.mark.parametrize(("keys", "model"), [("site keys", Site), ("catalogue keys", Application)])
def test_every_key_is_still_taken(keys, model):
    assert set(RELEASED[keys]) - set(keys_of(model)) == set()


@pytest.mark.parametrize("name", RELEASED["site files"])
def test_a_site_file_means_what_it_meant_and_its_name_is_still_bundled(name, tmp_path):
    (path := tmp_path / "site.toml").write_text(RELEASED["site files"][name])
    assert changes(RELEASED["sites"][name], load_site(str(path)).model_dump(mode="json")) == []
    assert load_site(name).id == RELEASED["sites"][name]["id"]


def test_a_bursting_policy_decides_as_it_did(tmp_path):
    (path := tmp_path / "policy.json").write_text(RELEASED["policy"]["file"])
    policy, chance = load_policy(path), np.random.default_rng(0)
    situations = [Observation(*values) for values in RELEASED["policy"]["situations"]]
    sent = [
        [policy.patience(one, point.setting, chance) == 0 for one in situations] for point in policy.front
    ]
    assert sent == RELEASED["policy"]["sent"]


def test_read_roster():
    from gpudesk.rosters import Roster, UnclearColumns, read_roster

    roster = read_roster(b"login,role\nana,Student\nbo,Tutor\n")
    assert isinstance(roster, Roster)
    assert ([student.login for student in roster.students], len(roster.skipped)) == (["ana"], 1)
    with pytest.raises(UnclearColumns) as unclear:
        read_roster(content := b"left,right\nana,red\nbo,blue\n")
    assert isinstance(unclear.value, Refusal)
    assert all(column.label and column.samples for column in unclear.value.columns)
    assert "blue" in [student.login for student in read_roster(content, columns={"login": 1}).students]


def test_the_panel_and_its_magic(tmp_path):
    assert program(PANEL, tmp_path, IPYTHONDIR=str(tmp_path)).split() == ["True", "True"]


def test_visdoms_client_posts_to_the_notebooks_socket(tmp_path):
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + self.path.encode() + b" " + body)

    (tmp_path / "visdom.py").write_text(VISDOM)
    with socketserver.UnixStreamServer(str(tmp_path / "visdom.socket"), Echo) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        code = "from gpudesk_notebook.visdom import Visdom; print(Visdom().text('hello'))"
        assert program(code, tmp_path, GPUDESK_JOB_FOLDER=str(tmp_path)) == "/events hello"


def test_configure(tmp_path):
    text = RELEASED["site files"]["salzburg"].replace("[hub]\n", f'[hub]\nstate_folder = "{tmp_path}"\n')
    (tmp_path / "site.toml").write_text(text)
    (tmp_path / "hub").mkdir()
    for name in ("proxy", "portal", "admin"):
        (token := tmp_path / "hub" / f"{name}-token").write_text(name * 8)
        token.chmod(0o600)
    said = program(CONFIGURE, tmp_path, GPUDESK_SITE=str(tmp_path / "site.toml"))
    assert said == "True Salzburg GPU cluster"
