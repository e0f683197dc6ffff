import json
import math
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from pymoo.indicators.hv import HV
from typer.testing import CliRunner

from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training import network, traces
from gpudesk.features.cloud.training.cli import app
from gpudesk.features.cloud.training.observation import Observation
from gpudesk.features.cloud.training.policy import load_policy
from gpudesk.features.cloud.training.workload import TracedJob

HEADER = "vc,submit_s,duration_s,gpus\n"
QUICK = ["--budget", "100", "--gpus", "8"]


def rows(name, count=150, seed=0):
    """About half as much work again as 8 GPUs can do."""
    draw = random.Random(seed)
    return [
        f"{name},{n * 1800},{draw.randint(600, 14_000)},{draw.choice([1, 1, 2, 8])}\n" for n in range(count)
    ]


def burst(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "trace.csv").write_text(HEADER + "".join(rows("busy")))
    return path


def test_evaluate_scores_each_front_against_one_reference_and_says_what_it_left_out(trace):
    idle = [f"idle,{n * 100},10,1\n" for n in range(60)]
    trace.write_text(HEADER + "".join([*rows("busy"), *rows("tiny", 5), *idle]))
    report = json.loads(burst("evaluate", trace, "--json", "--plot", *QUICK).stdout)
    busy = report["clusters"]["busy"]
    (never,), (always,) = busy["fronts"]["never"], busy["fronts"]["always"]
    assert busy["reference"] == {"cost": always["cost"], "wait_seconds": never["wait_seconds"]}
    assert list(report["hypervolume"]) == ["pcn", "threshold", "nsga2", "dqn", "short", "coin"]
    for method, volume in report["hypervolume"].items():
        points = np.array([list(point.values()) for point in busy["fronts"][method]])
        assert (
            0 < volume == pytest.approx(HV(ref_point=np.ones(2))(points / list(busy["reference"].values())))
        )
    assert "has 5 jobs" in report["skipped"]["tiny"]
    assert "no job of the test part waits" in report["skipped"]["idle"]
    assert trace.with_name("burst-fronts.png").read_bytes().startswith(b"\x89PNG")


def test_live_policies_learn_from_the_earlier_jobs_alone_and_within_the_budget(trace, monkeypatch):
    from gpudesk.features.cloud.training import learning, nsga2, simulator, study

    workload, replayed = traces.workload_of(traces.read_csv(trace)["busy"], 8), []
    real = simulator._Replay
    monkeypatch.setattr(simulator, "_Replay", lambda jobs, cloud: replayed.append(jobs) or real(jobs, cloud))
    assert study.compare(workload, simulator.Cloud(), 100, 0, lambda _: None).fronts
    earlier = [each for each in replayed if each.jobs[-1].submit < workload.jobs[105].submit]
    later = [each for each in replayed if each.jobs == workload.jobs[105:]]
    assert {len(each.jobs) for each in replayed} == {45}
    assert 320 <= len(earlier) <= 330
    # NSGA-II's budget, the five live fronts, never and always.
    assert len(later) == len(replayed) - len(earlier) == 100 + 5 * nsga2.POINTS + 2
    with pytest.raises(Refusal, match="no job of the training part waits"):
        learning.Trainer(workload._replace(gpus=1000), 45, simulator.Cloud(), 100, lambda _: None)


@pytest.mark.parametrize("kind", ["pcn", "dqn", "threshold", "short", "coin"])
def test_a_saved_policy_sends_more_jobs_at_its_dearest_point_than_at_its_cheapest(trace, kind):
    done = burst("train", trace, "--policy", kind, "--budget", 280, "--gpus", 8)
    assert "simulations" in done.stderr or kind in ("short", "coin")
    assert "Name it as `policy` under [burst]" in done.stdout
    policy, draw = load_policy(trace.with_name("burst-policy.json")), np.random.default_rng(0)
    cheapest, *_, dearest = policy.front
    assert cheapest.cost < 0.8 * dearest.cost
    assert dearest.wait_seconds < cheapest.wait_seconds / 2
    queue = [
        Observation(gpus, math.inf, 8, 0, 1, ahead, 3 * ahead, ahead) for gpus in (1, 8) for ahead in range(9)
    ]
    few, many = (
        sum(policy.patience(job, point.setting, draw) < 3600 for job in queue)
        for point in (cheapest, dearest)
    )
    assert few < many


@pytest.mark.parametrize(
    ("scores", "kind", "words"),
    [
        ({"pcn": 0.55, "short": 0.65, "coin": 0.57}, "short", "short wins"),
        ({"pcn": 0.58, "short": 0.5, "coin": 0.57}, "pcn", "No policy clearly beats chance"),
        ({"pcn": 0.55, "short": 0.5, "coin": 0.57}, "coin", "No policy clearly beats chance"),
    ],
)
def test_train_keeps_the_winner_and_says_when_that_is_chance(trace, monkeypatch, scores, kind, words):
    from gpudesk.features.cloud.training import study

    monkeypatch.setattr(study.Comparison, "hypervolumes", scores)
    assert words in burst("train", trace, *QUICK).stdout
    assert load_policy(trace.with_name("burst-policy.json")).kind == kind


def test_an_estimate_uses_only_the_jobs_that_had_ended():
    from gpudesk.features.cloud.training.simulator import Cloud, simulate
    from gpudesk.features.cloud.training.workload import Workload

    # Ada's second job would have ended by 1,500 s, had it not waited for Bob's.
    arrivals = [(0, 100, "ada"), (200, 2000, "bob"), (300, 700, "ada"), (1500, 9, "ada"), (1600, 9, "eve")]
    jobs, seen = [TracedJob(at, seconds, 1, 7200, user) for at, seconds, user in arrivals], {}
    simulate(
        Workload(1, jobs), Cloud(), lambda job, known: seen.update({job: known.estimate_seconds}) or math.inf
    )
    assert seen == {2: 100, 3: 100, 4: 100}
    later = Workload(1, [*jobs[:3], TracedJob(9000, 9, 1, 7200, "ada")]).part(3, 4).lengths
    assert [later.estimate(*who) for who in [("ada", 7200), ("ada", 60), ("bob", 9000), ("eve", 600)]] == [
        400,
        60,
        2000,
        300,
    ]


def test_a_traces_users_are_read_whatever_their_case(tmp_path):
    (path := tmp_path / "t.csv").write_text("submit_s,duration_s,GPUs,User\n0,1,1,Ada\n1,1,1, ada\n2,1,1\n")
    assert [job.user for job in traces.read_csv(path)["t"]] == ["ada", "ada", ""]


def test_the_seed_decides_the_policy(trace):
    saved = []
    for seed in (1, 1, 2):
        burst("train", trace, *QUICK, "--policy", "pcn", "--seed", seed)
        saved.append(trace.with_name("burst-policy.json").read_text())
    assert saved[0] == saved[1] != saved[2]


def test_gradients_match_finite_differences():
    draw = np.random.default_rng(0)
    weights = [layer + draw.normal(0, 0.1, layer.shape) for layer in network.new_weights(2, 3, draw)]
    features, condition, d_out = (draw.normal(size=(5, size)) for size in (network.FEATURES, 2, 3))
    outputs, backward = network.forward(weights, features, condition)
    for layer, gradient in zip(weights, backward(d_out), strict=True):
        step = draw.normal(0, 1e-7, layer.shape)
        moved = network.forward([w + step if w is layer else w for w in weights], features, condition)[0]
        assert ((moved - outputs) * d_out).sum() == pytest.approx((gradient * step).sum(), rel=1e-3)


def saved(**changes):
    front = [{"setting": [60], "cost": 1, "wait_seconds": 2}]
    return json.dumps({"format": 1, "kind": "threshold", "weights": [], "front": front} | changes).encode()


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({"kind": "pcn"}),
        b"[]",
        saved()[:-5],
        saved(format=3),
        saved(kind="pcn"),
        saved(front=[]),
        saved().replace(b"60", b"NaN"),
    ],
)
def test_a_damaged_policy_is_refused(tmp_path, content):
    (path := tmp_path / "policy.json").write_bytes(saved())
    assert load_policy(path).front[0].setting == (60,)
    path.write_bytes(content)
    with pytest.raises(Refusal, match="gpudesk burst train"):
        load_policy(path)


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", [], "no column duration_s, gpus, submit_s"),
        (HEADER, [], "lists no jobs"),
        (HEADER + "a,0,10,1\na,5,soon,1\n", [], "line 3: duration_s is 'soon'"),
        (HEADER + "a,nan,10,1\n", [], "line 2: submit_s is 'nan'"),
        (HEADER + "a,0,10,1.5\n", [], "Make it a whole number from 1"),
        (HEADER + "a,0\n", [], "duration_s is ''"),
        ("\udcff\udcfe", [], "is not CSV text"),
        (HEADER + "a,0,10,1\n" * 20_001, [], "the limit is 20,000"),
        (HEADER + "a,0,10,1\nb,0,10,1\n", [], "clusters a, b. Pick one with --cluster"),
        (None, ["--cluster", "bussy"], 'Did you mean "busy"'),
        (None, ["--gpus", "4"], "A job needs 8 GPUs"),
        (None, ["--output", "absent/policy.json"], "Cannot write absent/policy.json"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_input_is_refused_with_its_cause(trace, content, options, words):
    if content is not None:
        trace.write_text(content, errors="surrogateescape")
    with pytest.raises(Refusal, match=words):
        burst("train", trace, *options)
    assert list(trace.parent.iterdir()) == [trace]


def test_a_cluster_of_unknown_size_is_sized_by_its_earlier_jobs():
    jobs = [TracedJob(n * 10, 100, 2 if n < 70 else 8) for n in range(100)]
    assert traces.workload_of(jobs[::-1], None) == (24, jobs, (), None)


def test_sacct_gives_each_partition_its_gpu_jobs(tmp_path, monkeypatch):
    lines = [
        "rtx2080ti|1000|60|5|billing=8,cpu=1,gres/gpu:rtx2080ti=2,gres/gpu=2,mem=1G,node=1",
        "a6000|1001|70|UNLIMITED|cpu=1,gres/gpu=1",
        "rtx2080ti|1002|60|5|cpu=1,gres/shard=1",
        "rtx2080ti,a6000|Unknown|0|Partition_Limit|",
        "retired|1003|60|5|cpu=1,gres/gpu=1",
    ]
    (tmp_path / "sacct").write_text(
        "#!/bin/sh\necho '" + "\n".join(f"{line}|1001|2000" for line in lines) + "'\n"
    )
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert traces.read_accounting(load_site("salzburg"), 30) == (
        {"rtx2080ti": [(1000, 60, 2, 300, "1001")], "a6000": [(1001, 70, 1, math.inf, "1001")]},
        {"rtx2080ti": 8, "a6000": 3},
    )


def test_the_core_runs_without_the_extra_and_serving_with_numpy_alone():
    script = """
import sys
sys.modules.update(numpy=None, pymoo=None, matplotlib=None, scipy=None)
from gpudesk.app.cli.main import main
del sys.modules["numpy"]
import gpudesk.features.cloud.training.policy
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "burst", "train"], capture_output=True, text=True)
    assert done.stderr == "This needs pymoo, matplotlib. Install gpudesk with its extra: `gpudesk[burst]`.\n"


def test_a_trace_as_a_spreadsheet_saves_it_is_read_alike_unless_a_number_is_ambiguous(tmp_path):
    (path := tmp_path / "t.csv").write_text("submit_s,duration_s,gpus\n0,1.5,1\n9,3600,2\n")
    clean, saved = (
        traces.read_csv(path),
        "Jobs, 2026;;\r\nSubmit_s;Duration_s;GPUs\r\n0;1,5;1\r\n;;\r\n9;3600;2\r\n",
    )
    path.write_text(saved)
    assert traces.read_csv(path) == clean
    path.write_text(saved.replace("3600", "3.600"))
    with pytest.raises(Refusal, match=r"line 5: duration_s is '3\.600', which may be thousands"):
        traces.read_csv(path)
