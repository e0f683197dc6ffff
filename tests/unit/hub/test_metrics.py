import time

from prometheus_client import CollectorRegistry

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk_portal.monitoring import metrics_of
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.notebook import SlurmNotebook
from gpudesk_spawner.launch.notebook import Launch, new_tag
from gpudesk_spawner.launch.states import Queued, Running, Starting, Submitting
from support.idle_manager import idle_manager

NODES = [
    read_node(
        "c1", ["gpu"], "mixed", "gpu:t4:4,shard:t4:16", "gpu:t4:2(IDX:0-1),shard:t4:3(0/4,0/4,3/4,0/4)"
    ),
    read_node("c2", ["gpu"], "mixed+drain", "gpu:a100:2", "gpu:a100:1(IDX:0)"),
]


def samples(jobs, hidden=frozenset()):
    families = metrics_of(Snapshot(jobs, NODES, time.time(), hidden=hidden))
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
    assert {key[0] for key in samples([], {"jobs"})} == {"node_in_service", "gpus", "gpus_allocated"}


def test_wait_and_start_are_timed_apart_and_not_across_a_restart_of_the_hub():
    manager, registry = idle_manager(), CollectorRegistry()
    registry.register(manager.metrics)
    backend, launch = SlurmBackend(manager), Launch(new_tag("smart"), "ada", profile="timed")
    fresh, restored = (
        SlurmNotebook(backend, launch, state, manager.metrics.note_change)
        for state in (Submitting(), Queued("2"))
    )
    for seconds, notebook, state in [
        (0, fresh, Queued("1")),
        (60, fresh, Starting("1", 0, "c1")),
        (1, fresh, Starting("1", 0, "c1", "enrolled")),
        (2, fresh, Running("1", 0, "c1", "enrolled", 8888)),
        (40, restored, Starting("2", 0, "c1")),
    ]:
        manager.clock.now += seconds
        notebook.move_to(state)
    names = [
        f"gpudesk_notebook_{what}_seconds_{part}" for what in ("wait", "start") for part in ("count", "sum")
    ]
    assert [registry.get_sample_value(name, {"profile": "timed"}) for name in names] == [1, 60, 1, 3]
