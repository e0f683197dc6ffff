import time
from types import SimpleNamespace

from prometheus_client import REGISTRY

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk_portal.monitoring import metrics_of
from gpudesk_spawner import metrics
from gpudesk_spawner.life import Queued, Running, Starting, Submitting

NODES = [
    read_node(
        "c1", ["gpu"], "mixed", "gpu:t4:4,shard:t4:16", "gpu:t4:2(IDX:0-1),shard:t4:3(0/4,0/4,3/4,0/4)"
    ),
    read_node("c2", ["gpu"], "mixed+drain", "gpu:a100:2", "gpu:a100:1(IDX:0)"),
]


def samples(jobs):
    families = metrics_of(Snapshot(jobs, NODES, time.time()))
    return {
        (s.name.removeprefix("gpudesk_"), *s.labels.values()): s.value for f in families for s in f.samples
    }


def test_shared_gpus_and_those_of_a_draining_node_count_as_allocated_and_held_jobs_are_not_in_line():
    def waiting(job_id, reason, **wants):
        return Job(job_id, 1000, "PENDING", reason, ("gpu",), **wants)

    jobs = [
        waiting("1", "Resources", gpus=2, gpu_model="t4"),
        waiting("2", "Priority", gpus=1),
        waiting("3", "JobHeldUser", gpus=1),
        waiting("4", "Priority"),
    ]
    assert samples(jobs) == {
        ("node_in_service", "c1"): 1,
        ("node_in_service", "c2"): 0,
        ("gpus", "c1", "t4"): 4,
        ("gpus", "c2", "a100"): 2,
        ("gpus_allocated", "c1", "t4"): 3,
        ("gpus_allocated", "c2", "a100"): 1,
        ("queue_length", "gpu", "t4"): 2,
        ("queue_length", "gpu", "a100"): 1,
        ("queue_length", "gpu", "none"): 1,
    }


def test_a_queue_that_slurm_hides_has_no_length():
    assert {key[0] for key in samples([])} == {"node_in_service", "gpus", "gpus_allocated"}


def test_wait_and_start_are_timed_apart_and_not_across_a_restart_of_the_hub(monkeypatch):
    class Notebook:
        launch = SimpleNamespace(profile="timed")

        def __init__(self, life):
            self.life = life

        def move(self, life, at):
            before, self.life = self.life, life
            monkeypatch.setattr(metrics, "time", SimpleNamespace(time=lambda: at))
            metrics.note_change(self, before)

    monkeypatch.setattr(metrics.Notebooks, "collect", lambda self: [])
    fresh, restored = Notebook(Submitting()), Notebook(Queued("2"))
    fresh.move(Queued("1"), at=100)
    fresh.move(Starting("1", 0, "c1"), at=160)
    fresh.move(Starting("1", 0, "c1", "enrolled"), at=161)
    fresh.move(Running("1", 0, "c1", "enrolled", 8888), at=163)
    restored.move(Starting("2", 0, "c1"), at=200)
    names = [
        f"gpudesk_notebook_{what}_seconds_{part}" for what in ("wait", "start") for part in ("count", "sum")
    ]
    assert [REGISTRY.get_sample_value(name, {"profile": "timed"}) for name in names] == [1, 60, 1, 3]
