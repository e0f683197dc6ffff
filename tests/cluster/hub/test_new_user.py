"""Someone without a home, on a node without a site file."""

import json
from functools import partial

import pytest

from support.waiting import until

COMMANDS = """
import subprocess
script = "test ! -e /etc/gpudesk/site.toml; gpudesk status --json; gpudesk data list >&2; gpudesk image list >&2"
done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
print(done.stderr if done.returncode else done.stdout)
"""


@pytest.fixture
def newcomer(trial):
    name = trial.new_person("students")
    if trial.site.storage.quotas:
        # Or the worker might make it again by itself.
        limit = ["btrfs", "qgroup", "show", "-rf", "--raw", f"/home/{name}"]
        until(lambda: "none" not in trial.run(*limit), seconds=120, every=1)
    trial.run("rm", "-r", f"/home/{name}")
    return name


def test_a_first_start_makes_the_home_and_commands_work_on_the_node(trial, hub, newcomer):
    job = hub.start(newcomer, profile="cpu")
    home = f"/home/{newcomer}"
    assert trial.run("stat", "--format=%U %a", home, f"{home}/.bashrc").split() == [
        newcomer,
        "700",
        newcomer,
        "644",
    ]
    if trial.site.storage.quotas:
        # The portal may have an answer from before the home was made, for 30 s.
        ask = partial(hub.request, "GET", "/services/gpudesk/api/storage", hub.token(newcomer))
        stored = until(lambda: (stored := ask().json()).get("used") and stored, every=2)
        assert 0 < stored["used"] < stored["limit"] == 50 * 2**30

    assert [each["id"] for each in json.loads(hub.kernel(newcomer).run(COMMANDS))["jobs"]] == [job]
    run = "gpudesk run --profile cpu --wait gpudesk status"
    assert job in trial.run("sh", "-c", f"cd; {run}", user=newcomer, on="c1")
    elsewhere = trial.attempt("gpudesk", "course", "list", user=newcomer, on="c1")
    assert f"Run it on {trial.site.hub.host}" in elsewhere.stderr
