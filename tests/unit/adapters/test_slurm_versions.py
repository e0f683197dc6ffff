"""One contract for every reader and Slurm version, on the scenario of tests/fixtures/slurm/record.py.

The recordings are replayed, unless record.py runs these tests against its live Slurm.
"""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from functools import cache
from itertools import pairwise
from pathlib import Path

import pytest

from gpudesk.adapters.slurm import command, sacct
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.gres import Gres, read_gres
from gpudesk.adapters.slurm.jobs import read_jobs
from gpudesk.adapters.slurm.limits import SHOW_QOS, SSHARE, GpuTime, QosLimits, read_gpu_time, read_qos
from gpudesk.adapters.slurm.nodes import read_nodes
from gpudesk.adapters.slurm.pyslurm_reader import PyslurmReader
from gpudesk.adapters.slurm.reader import CommandReader, reader_for
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.errors import Refusal
from support.paths import CHECKOUT

FIXTURES = CHECKOUT / "tests/fixtures/slurm"
LIVE = os.environ.get("GPUDESK_LIVE_SLURM")
FOLDERS = [Path(LIVE)] if LIVE else sorted(path.parent for path in FIXTURES.glob("*/scenario.json"))
WITH_PYSLURM = [folder for folder in FOLDERS if (folder / "pyslurm.json").exists()]
READERS = [(folder, "commands") for folder in FOLDERS] + [(folder, "pyslurm") for folder in WITH_PYSLURM]
ANA, BO = 2001, 2002
TAG = Tag("main", "notebook", "0a1b2c")


def scenario(folder):
    return json.loads((folder / "scenario.json").read_text())


def install_pyslurm(patch, place, recording=FIXTURES / "24.11/pyslurm.json", change=""):
    (place / "pyslurm.py").write_text((FIXTURES / "replay_pyslurm.py").read_text() + change)
    shutil.copy(recording, place / "pyslurm.json")
    patch.syspath_prepend(place)


@contextlib.contextmanager
def slurm_seen_by(user, folder):
    """`hub` is one of Slurm's operators, and `ana` an ordinary user."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as place:
        if LIVE:
            run, setpriv = command.run, ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
            patch.setattr(command, "run", lambda *words, **options: run(*setpriv, *words, **options))
        else:
            suffix = "" if user == "hub" else "-private"
            for name in scenario(folder)["commands"]:
                replay = [
                    sys.executable,
                    "-IS",
                    str(FIXTURES / "replay_command.py"),
                    str(folder),
                    suffix,
                    name,
                ]
                Path(place, name).write_text(f'#!/bin/sh\nexec {shlex.join(replay)} "$@"\n')
                Path(place, name).chmod(0o755)
            patch.setenv("PATH", place)
            if folder in WITH_PYSLURM:
                install_pyslurm(patch, Path(place), folder / f"pyslurm{suffix}.json")
        yield


class View(Snapshot):
    """A snapshot whose jobs can be looked up by their labels in the scenario."""

    def __init__(self, folder, reader_name, user):
        with slurm_seen_by(user, folder):
            reader = reader_for(Slurm(), reader_name)
            self.listed = asyncio.run(reader.jobs())
            super().__init__(self.listed, asyncio.run(reader.nodes()), 0)
        self.ids = scenario(folder)["ids"]

    def job(self, label, part=""):
        return self.jobs[self.ids[label] + part]

    def parts(self, label):
        prefix = self.ids[label] + "_"
        return {int(job.id.removeprefix(prefix)): job for job in self.listed if job.id.startswith(prefix)}


view_of = cache(View)


@pytest.fixture(params=READERS, ids=lambda param: f"{param[0].name}-{param[1]}")
def source(request):
    return request.param


@pytest.fixture
def view(source):
    return view_of(*source, "hub")


every_version = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def test_the_versions_that_the_docs_name_are_recorded():
    page = (FIXTURES.parents[2] / "docs/reference/slurm-versions.md").read_text()
    versions = [scenario(path.parent)["version"] for path in FIXTURES.glob("*/scenario.json")]
    assert {version[:5] for version in versions} >= {"22.05", "24.11", "26.05"}
    assert [version for version in versions if version not in page] == []


def test_every_job_is_listed_once(view):
    assert len(view.listed) == len(view.jobs) == 64


def test_a_running_notebook(view):
    job = view.job("notebook")
    assert (job.uid, job.state, job.reason, job.tag) == (ANA, "RUNNING", "", TAG)
    assert (job.partitions, job.node, job.account, job.qos) == (("gpu",), "mixed", "lab", "student")
    assert (job.minutes, job.end - job.start, job.restarts) == (26 * 60 + 3, (26 * 60 + 3) * 60, 0)
    assert job.start > 1_700_000_000


def test_states_and_exit_codes(view):
    expected = {
        "completed": ("COMPLETED", True, "mixed", 0, 0),
        "failed": ("FAILED", True, "plain", 3, 0),
        "killed": ("FAILED", True, "plain", 0, 9),
        "cancelled": ("CANCELLED", True, "rack01", 0, 15),
        "suspended": ("SUSPENDED", False, "rack02", 0, 0),
        "two nodes": ("RUNNING", False, "rack01", 0, 0),
        "requeued": ("PENDING", False, "", 0, 0),
    }
    jobs = {label: view.job(label) for label in expected}
    assert {k: (j.state, j.has_ended, j.node, j.exit_code, j.signal) for k, j in jobs.items()} == expected


def test_requeued_jobs(view):
    jobs = [view.job("requeued"), view.job("requeued and held")]
    assert [(job.is_waiting, job.restarts, job.reason) for job in jobs] == [
        (True, 1, "BeginTime"),
        (True, 1, "job requeued in held state"),
    ]


def test_times_that_slurm_does_not_know(view):
    unlimited, held = view.job("odd text"), view.job("two models")
    assert (unlimited.minutes, unlimited.end) == (None, None)
    assert (held.minutes, held.start, held.end) == (60, None, None)


def test_gpus_shards_and_models_however_they_were_asked_for(view):
    expected = {
        "notebook": (1, 0, "a100"),
        "typed gpus": (1, 0, "v100"),
        "suspended": (1, 0, ""),
        "mig": (2, 0, "1g.10gb"),
        "mig without count": (1, 0, "nvidia_a100_3g.40gb"),
        "shards": (0, 3, ""),
        "waiting shards": (0, 2, ""),
        "two nodes": (2, 0, ""),
        "range of nodes": (4, 0, ""),
        "second for a100": (2, 0, "a100"),
        "any model": (4, 0, ""),
        "two partitions": (4, 0, ""),
        "per task": (2, 0, "v100"),
        "per socket": (2, 0, "v100"),
        "two models": (3, 0, ""),
        "completed": (4, 0, ""),  # It got two of each model.
        "failed": (0, 0, ""),
    }
    jobs = {label: view.job(label) for label in expected}
    assert {label: (job.gpus, job.shards, job.gpu_model) for label, job in jobs.items()} == expected


def test_each_task_of_an_array_is_a_job(view):
    assert {task: (job.state, job.reason) for task, job in view.parts("array").items()} == {
        **dict.fromkeys([1, 2], ("RUNNING", "")),
        **dict.fromkeys([3, 4], ("PENDING", "JobArrayTaskLimit")),
    }
    assert set(view.parts("stepped array")) == {0, 4, 8, 12}
    assert set(view.parts("sparse array")) == {n * n for n in range(10, 28)}
    assert [job.state for job in view.parts("cancelled array").values()] == ["CANCELLED"] * 3


def test_each_component_of_a_heterogeneous_job_is_a_job(view):
    jobs = [view.job(label, n) for label in ("heterogeneous", "waiting heterogeneous") for n in ("+0", "+1")]
    assert [(job.partitions, job.node, job.gpus) for job in jobs] == [
        (("cpu",), "plain", 0),
        (("rack",), "rack01", 1),
        (("cpu",), "", 0),
        (("gpu",), "", 2),
    ]


def test_odd_text_stays_inside_its_own_job(view):
    for label in ("odd text", "forged record"):
        assert (view.job(label).uid, view.job(label).state, view.job(label).tag) == (BO, "RUNNING", None)
    assert "999" not in view.jobs
    odd = view.job("odd request")
    assert (odd.gpus, odd.gpu_model, odd.partitions, odd.tag) == (2, "", ("gpu",), TAG)


def test_a_forged_tag_keeps_its_real_owner(view):
    assert (view.job("forged tag").uid, view.job("forged tag").tag) == (BO, TAG)
    assert [job.id for job in view.jobs_of(ANA) if job.tag] == [view.ids["notebook"]]


def test_positions(view):
    expected = {
        "urgent": 1,
        "first for a100": 2,
        "second for a100": 3,
        "for v100": 1,
        "range of nodes": 1,
        "drained node": 3,
        **dict.fromkeys(["over the limit", "requeued", "requeued and held", "two models", "notebook"]),
    }
    assert {label: view.position(view.job(label)) for label in expected} == expected
    assert (len(view.line("gpu", "a100")), len(view.line("gpu", "v100")), len(view.line("cpu", None))) == (
        4,
        2,
        0,
    )


def test_a_job_waits_in_both_its_partitions(view):
    assert set(view.job("two partitions").partitions) == {"rack", "hidden"}
    assert (len(view.line("rack", "")), len(view.line("hidden", "v100"))) == (3, 1)


def test_total_and_free_gpus(view):
    assert {
        (node.name, gres.model): (node.gpus(gres.model), node.free_gpus(gres.model))
        for node in view.nodes.values()
        for gres in node.gres
    } == {
        ("mixed", "a100"): (2, 1),
        ("mixed", "v100"): (2, 1),
        ("mig", "1g.10gb"): (3, 1),
        ("mig", "nvidia_a100_3g.40gb"): (1, 0),
        ("shared", "t4"): (3, 1),  # One is taken whole, and three shards take another.
        **{(f"rack0{n}", ""): (2, 0) for n in range(1, 6)},
    }


def test_nodes_and_their_states(view):
    assert sorted(node.name for node in view.nodes_in("rack")) == [f"rack0{n}" for n in range(1, 6)]
    assert view.nodes["mixed"].partitions == {"gpu", "hidden"}
    assert view.nodes["plain"].gres == ()
    assert {name for name, node in view.nodes.items() if not node.in_service} == {
        "rack03",
        "rack04",
        "rack05",
    }
    assert {name for name, node in view.nodes.items() if node.is_down} == {"rack04"}


def test_private_data_leaves_a_user_their_own_jobs_and_all_nodes(source):
    own = view_of(*source, "ana")
    assert set(own.jobs) == {own.ids[k] for k in ("failed", "notebook", "second for a100", "over the limit")}
    assert own.job("notebook").tag == TAG
    assert (len(own.nodes), own.nodes["mixed"].free_gpus("v100")) == (9, 1)


@every_version
def test_limits(folder):
    with slurm_seen_by("hub", folder):
        gpu_time, qos = (
            asyncio.run(Slurm().query(SSHARE, read_gpu_time)),
            asyncio.run(Slurm().query(SHOW_QOS, read_qos)),
        )
    assert gpu_time["cy"] == {"course": GpuTime(1, 600), "lab": GpuTime(0, None)}
    assert qos == {
        "normal": QosLimits(None, None, None),
        "student": QosLimits(2, 1, 36 * 60),
        "urgent": QosLimits(None, None, 30),
    }


@every_version
def test_exit_codes_in_the_history(folder):
    rows = list(sacct.Query("State,ExitCode").read((folder / "sacct.out").read_text()))
    assert [(row.state, row.exit_status) for row in rows[:4]] == [
        ("FAILED", (3, 0)),
        ("FAILED", (0, 9)),
        ("CANCELLED", (0, 0)),
        ("REQUEUED", (0, 0)),
    ]


@pytest.mark.parametrize("user", ["hub", "ana"])
@every_version
def test_all_readers_of_a_version_give_the_same_values(folder, user):
    views = [view_of(folder, name, user) for recorded, name in READERS if recorded == folder]
    assert len({frozenset(view.listed) for view in views}) == 1
    assert len({frozenset(view.nodes.values()) for view in views}) == 1


@every_version
def test_ten_thousand_jobs_are_read_quickly(folder):
    output = (folder / "squeue.out").read_text(errors="replace") * 160
    started = time.process_time()
    assert len(read_jobs(output, scenario(folder)["terminator"])) == 10_240
    assert time.process_time() - started < 1


@pytest.mark.parametrize(
    ("text", "gres"),
    [
        ("gres/gpu:" + "0" * 5000 + "2", Gres("gpu", "", 2)),
        ("gres:gpu:a100:+1", Gres("gpu", "a100", 1)),
        ("gres/gpu:1k", Gres("gpu", "", 1024)),
        ("gpu:a100:4(S:0,2)", Gres("gpu", "a100", 4)),
    ],
    ids=["zeros", "plus", "multiple", "sockets"],
)
def test_unusual_amounts(text, gres):
    assert read_gres(text) == (gres,)


@pytest.mark.parametrize(
    ("used", "free"),
    [("shard:0", 3), ("shard:5", 1), ("shard:(null):2(1/4,0/4,1/4)", 1), ("shard:(null):0(0/4,0/4,0/4)", 3)],
)
def test_shards_of_gpus_without_a_model(used, free):
    (node,) = read_nodes(f"n|p|mixed|gpu:3,shard:12|gpu:0,{used}\n")
    assert node.free_gpus("") == free


def test_the_site_file_chooses_the_reader(monkeypatch, tmp_path):
    install_pyslurm(monkeypatch, tmp_path)
    assert (type(reader_for(Slurm(), "commands")), type(reader_for(Slurm(), "pyslurm"))) == (
        CommandReader,
        PyslurmReader,
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [("import pyslurm_is_not_built", "No module named"), ("del node", "does not tell which GPUs are in use")],
)
def test_an_unusable_pyslurm_is_refused(monkeypatch, tmp_path, change, cause):
    install_pyslurm(monkeypatch, tmp_path, change=change)
    with pytest.raises(Refusal, match=cause) as refusal:
        reader_for(Slurm(), "pyslurm")
    assert 'reader = "commands"' in refusal.value.next_step


@pytest.mark.parametrize(
    "change",
    [
        "import os; os._exit(1)",
        "import os; os._exit(0)",
        "import os; os.kill(os.getpid(), 9)",
        "job = node = lambda: int('Unable to contact slurm controller')",
        "print('a banner')",
        "_recorded['job'][0]['array_task_str'] = '1,4,...'; _recorded['Nodes'][0]['state'] = None",
    ],
)
def test_any_failure_of_pyslurm_is_no_answer(monkeypatch, tmp_path, change):
    install_pyslurm(monkeypatch, tmp_path, change=change)
    reader = reader_for(Slurm(), "pyslurm")
    for ask in (reader.jobs, reader.nodes):
        with pytest.raises(NoAnswer):
            asyncio.run(ask())


def test_a_hanging_pyslurm_times_out_while_the_loop_runs(monkeypatch, tmp_path):
    install_pyslurm(monkeypatch, tmp_path, change="import ctypes; ctypes.PyDLL(None).sleep(60)")

    async def tick_while_asking():
        asking, ticks = asyncio.create_task(PyslurmReader(seconds=1).jobs()), [time.monotonic()]
        while not asking.done():
            await asyncio.sleep(0.01)
            ticks.append(time.monotonic())
        await asyncio.sleep(0.1)  # Lets asyncio collect the killed helper.
        return asking.exception(), max(later - earlier for earlier, later in pairwise(ticks))

    problem, longest_pause = asyncio.run(tick_while_asking())
    assert isinstance(problem, NoAnswer)
    assert "took more than 1 s" in problem.detail
    assert longest_pause < 0.8
