"""An extension never delays a job that is in line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesk.adapters.slurm.demands import Demand, read_demands
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import GpuTime, Limits
from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.reservations import Reservation
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.site import load_site
from gpudesk.core.errors import NotAllowed
from gpudesk.core.names import DRAIN_REASON
from gpudesk.policy.time_extension import IN_LINE, LOAN_WAITS, extra_time

SITE = load_site("salzburg")
NOW, MODEL, ACCOUNT = 1_800_000_000, "rtx2080ti", "gpudesk-students"
NO_LIMITS = Limits()


def running(gpus, minutes_left, **fields):
    job = Job("", 2, "RUNNING", "", (MODEL,), node="c1", gpus=gpus, gpu_model=MODEL)
    return job._replace(end=NOW + minutes_left * 60, **fields)


def waiting(gpus, **fields):
    return Job("", 3, "PENDING", "Resources", (MODEL,), gpus=gpus, minutes=600)._replace(**fields)


MINE = running(1, 15, uid=1, minutes=15, account=ACCOUNT, qos="mine", tag=Tag("salzburg", "notebook", "ab"))
WITHOUT_GPU = MINE._replace(gpus=0, gpu_model="")


def extend(*others, mine=MINE, wants={}, reason="", reserved=(), limits=NO_LIMITS):  # noqa: B006
    """Asks for two hours on a node of 3 GPUs, 16 CPUs and 64 GB. `wants` is by place among `others`, from 1."""
    jobs = [job._replace(id=str(number)) for number, job in enumerate([mine, *others])]
    used = sum(job.gpus for job in jobs if job.node == "c1")
    node = read_node("c1", [MODEL], "mixed", f"gpu:{MODEL}:3,shard:{MODEL}:12", f"gpu:{MODEL}:{used}")
    demands = {job.id: Demand(4 * job.gpus or 2, 1024, 1, frozenset({job.node} - {""})) for job in jobs}
    demands |= {str(number): demand for number, demand in wants.items()}
    nodes = {"c1": NodeDetails(node, 4, 16, 1024, 65536, reason)}
    snapshot = Snapshot(jobs, [node], NOW, reserved)
    return extra_time(SITE, snapshot, limits, "someone", 1, "0", 120, (), nodes, demands)


def assert_refused(*others, why=IN_LINE, **settings):
    with pytest.raises(NotAllowed, match=why):
        extend(*others, **settings)


def test_a_backfilled_notebook_may_stay_until_the_waiting_job_can_start():
    assert extend(running(2, 60), waiting(3)) == (45, IN_LINE)
    assert extend(running(2, 600), waiting(3)) == (120, "")
    assert_refused(running(2, 17), waiting(3))
    assert_refused(running(2, 600), waiting(1))


def test_waiting_jobs_count_together_and_the_users_own_too():
    assert extend(running(2, 10), waiting(1), waiting(1)) == (120, "")
    assert_refused(running(2, 10), waiting(1), waiting(1), waiting(1))
    assert_refused(running(2, 10), waiting(3, uid=1))


@pytest.mark.parametrize(
    "job",
    [
        waiting(1, reason="JobHeldUser"),
        waiting(1, reason="QOSMaxGRESPerUser"),
        waiting(1, partitions=("a6000",)),
        waiting(1, gpu_model="a6000"),
        waiting(4),
        waiting(1, start=NOW + 300),
        waiting(0, reason="QOSGrpCpuLimit"),
    ],
)
def test_a_job_that_does_not_wait_for_this_place_is_no_obstacle(job):
    assert extend(running(2, 600), job) == (120, "")


def test_cpus_memory_and_whole_nodes_are_waited_for_too():
    for demand in (Demand(16, 1), Demand(1, 65536), Demand(1, 1, is_exclusive=True)):
        assert_refused(waiting(1), mine=WITHOUT_GPU, wants={1: demand})
    assert_refused(waiting(0, reason="QOSGrpCpuLimit", qos="mine"), mine=WITHOUT_GPU)
    assert extend(waiting(3), wants={1: Demand(1, 1, 1, frozenset({"c9"}))}) == (120, "")


def test_a_notebook_without_a_gpu_goes_on_while_many_wait_for_gpus():
    assert extend(running(3, 30), *[waiting(1)] * 50, mine=WITHOUT_GPU) == (120, "")


def test_jobs_on_several_nodes_count_with_their_part_of_this_one():
    wants = {1: Demand(1, 1, 2, frozenset({"c0", "c1"})), 2: Demand(1, 1, 2)}
    assert extend(running(4, 60, node="c0"), waiting(6), wants=wants) == (45, IN_LINE)


def test_a_share_keeps_its_gpu_from_a_whole_job_but_not_from_another_share():
    share = MINE._replace(gpus=0, shards=1)
    assert_refused(running(2, 600), waiting(1), mine=share)
    assert extend(running(2, 600), waiting(0, shards=1, gpu_model=MODEL), mine=share) == (120, "")


def test_a_best_effort_job_would_make_way_and_so_excuses_nothing():
    assert_refused(running(2, 600, qos="gpudesk.best-effort.x"), waiting(3))


def test_a_job_that_waits_for_a_reservations_end_leaves_the_time_before_it():
    lab = Reservation(frozenset({"c1"}), NOW + 3600, NOW + 7200)
    assert extend(waiting(3), reserved=[lab]) == (45, "The node is reserved after your notebook's end.")


def test_a_loan_that_waits_for_the_node_is_not_delayed():
    assert extend(running(1, 60), reason=DRAIN_REASON) == (45, LOAN_WAITS)
    assert_refused(reason=DRAIN_REASON, why=LOAN_WAITS)


def test_an_extension_stays_within_the_gpu_hours_that_the_run_has_not_yet_claimed():
    def left(minutes):
        return Limits({"someone": {ACCOUNT: GpuTime(2400 - minutes, 2400)}})

    assert extend(limits=left(45)) == (30, "Too few of your GPU hours are left this week.")
    assert_refused(limits=left(15), why="GPU hours")
    assert_refused(mine=MINE._replace(tag=None), why="not a notebook of yours")


@given(
    holding=st.lists(st.integers(1, 200), max_size=2),
    line=st.lists(st.tuples(st.integers(1, 3), st.integers(1, 200)), max_size=4),
)
def test_whatever_is_granted_moves_no_start(holding, line):
    def starts(my_end):
        free_at, found = sorted([my_end, *holding, 0, 0][:3]), []
        for gpus, minutes in line:
            found.append(free_at[gpus - 1])
            free_at = sorted([*free_at[gpus:], *[found[-1] + minutes] * gpus])
        return found

    jobs = [*(running(1, end) for end in holding), *(waiting(gpus, minutes=m) for gpus, m in line)]
    try:
        granted = extend(*jobs).minutes
    except NotAllowed:
        granted = 0
    assert starts(15 + granted) == starts(15)


def test_demands_are_read_for_each_node():
    output = (
        "15_1|||1|OK|cpu=3,mem=1500M,node=1,gres/gpu=3|0|0|1|1|(null)\n"
        "14||c1|2-4|NO|cpu=8,mem=1.50T,node=2|0|0|1|1|(null)\n"
        "12|c[1-2]||2|OK|cpu=2,node=2|7|-1|1|0|lab\n"
    )
    assert read_demands(output) == {
        "15_1": Demand(3, 1500),
        "14": Demand(4, 786432, 2, is_exclusive=True),
        "12": Demand(
            1, 0, 2, frozenset({"c1", "c2"}), False, 7, -1, can_be_requeued=False, has_reservation=True
        ),
    }
