"""spawner_states_format_1.tsv holds what the spawners of version 0.1.0 saved, one state a line."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from traitlets.config import Config

from gpudesk_spawner.backends.kubernetes.backend import KubernetesBackend
from gpudesk_spawner.backends.kubernetes.spawner import PodSpawner
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.spawner import GpudeskSpawner
from gpudesk_spawner.launch.saved_state import saved_ending
from gpudesk_spawner.launch.states import STATES, Ended, Queued, Running
from support.idle_manager import idle_manager

LINES = Path(__file__).with_name("spawner_states_format_1.tsv").read_text().splitlines()
RECORDED = dict(line.split("\t") for line in LINES)


def restored(text, is_pod=False):
    manager, c = idle_manager(), Config()
    c.Spawner.manager = manager
    c.GpudeskSpawner.backend = SlurmBackend(manager)
    c.PodSpawner.clusters = {"smart": KubernetesBackend(manager, "smart")}
    outer = SimpleNamespace(server=SimpleNamespace(ip="c1", port=40000))
    kind = PodSpawner if is_pod else GpudeskSpawner
    spawner = kind(config=c, user=SimpleNamespace(name="ada"), outer=outer)
    assert spawner.manager is manager
    spawner.load_state(json.loads(text))
    return spawner


@pytest.mark.parametrize("name", RECORDED)
def test_a_released_state_is_written_again_byte_for_byte(name):
    assert json.dumps(restored(RECORDED[name], name.startswith("pod")).get_state()) == RECORDED[name]


@pytest.mark.parametrize("kind", ["job", "pod"])
@pytest.mark.parametrize("state", STATES)
def test_each_state_comes_back_as_itself(kind, state):
    notebook = restored(RECORDED[f"{kind} {state}"], kind == "pod").notebook
    assert (type(notebook.state), notebook.launch.user, notebook.launch.uid) == (STATES[state], "ada", 5000)


def test_a_launch_keeps_its_options():
    notebook = restored(RECORDED["job with every option"]).notebook
    launch = notebook.launch
    assert (notebook.state, str(launch.tag)) == (Queued("7", 2), "gpudesk:smart:notebook:0123456789abcdef")
    assert (launch.resources.reservation, launch.image.name) == ("lab-1", "base")
    assert (launch.home_is_full, launch.data) == (True, {"scans": "/shared/data/scans"})


def test_stock_batchspawners_state_is_a_running_notebook():
    notebook = restored('{"job_id": "7", "job_status": "RUNNING c1"}').notebook
    assert (notebook.state, notebook.launch.uid) == (Running("7", 0, "c1", "", 40000), None)


def test_pages_find_the_last_ending_without_a_spawner():
    assert saved_ending(json.loads(RECORDED["pod cleared"])).log == "the log\n"
    assert saved_ending(None) is saved_ending(json.loads(RECORDED["job running"])) is None


def test_a_refusal_that_quotes_broken_text_is_saved():
    spawner = restored(RECORDED["job never started"])
    spawner.last_ending = Ended("refused", 'There is no profile "\ud800".')
    assert saved_ending(json.loads(json.dumps(spawner.get_state()))) == spawner.last_ending
