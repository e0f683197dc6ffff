from hypothesis import given
from hypothesis import strategies as st

from gpudesk.adapters.slurm.gres import read_gres
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.reservations import Reservation, expand_nodes, read_reservations
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.app.site import load_site
from gpudesk.policy.availability import availability, sooner_choices
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for

SITE = load_site("salzburg")
OFFERS = offers_for(SITE, {"faculty"})
NOW, HOUR = 1_800_000_000, 3600


def running(job_id, gpus, hours_left, **fields):
    return Job(
        str(job_id), 1, "RUNNING", "", ("a6000",), node="c2", gpus=gpus, end=NOW + int(hours_left * HOUR)
    )._replace(**fields)


def waiting(job_id, gpus, hours, reason="Priority"):
    return Job(str(job_id), 2, "PENDING", reason, ("a6000",), gpus=gpus, minutes=hours * 60)


def cluster(*jobs, reserved=(), hidden_gpus=0):
    used = hidden_gpus + sum(job.gpus for job in jobs if job.state == "RUNNING")
    node = Node(
        "c2",
        frozenset({"a6000"}),
        frozenset({"mixed"}),
        read_gres("gpu:a6000:3"),
        read_gres(f"gpu:a6000:{used}"),
    )
    reservations = [
        Reservation(frozenset({"c2"}), NOW + start * HOUR, NOW + end * HOUR) for start, end in reserved
    ]
    return Snapshot(jobs, [node], NOW, reservations)


def hours_until_start(snapshot):
    starts = {job.id: snapshot.estimated_start(job) for job in snapshot.jobs.values() if job.is_waiting}
    return {job_id: start and (start - NOW) / HOUR for job_id, start in starts.items()}


def test_waiting_jobs_take_gpus_in_the_order_in_which_they_come_free():
    jobs = [
        running(1, 2, 1),
        running(2, 1, 4),
        waiting(3, 1, 2),
        waiting(4, 2, 1),
        waiting(5, 1, 1, "JobHeldUser"),
    ]
    assert hours_until_start(cluster(*jobs)) == {"3": 1, "4": 3, "5": None}


def test_a_job_that_would_run_into_a_reservation_waits_for_its_end():
    assert hours_until_start(
        cluster(running(1, 3, 1), waiting(2, 1, 1), waiting(3, 1, 2), reserved=[(2, 5)])
    ) == {"2": 1, "3": 5}


def test_gpus_held_by_jobs_that_cannot_be_seen_give_no_estimate():
    assert hours_until_start(cluster(waiting(1, 1, 1), hidden_gpus=3)) == {"1": None}


def test_a_free_gpu_that_a_larger_job_will_need_is_offered_only_until_then():
    now = availability(
        SITE, OFFERS["a6000"], cluster(running(1, 2, 1), waiting(2, 3, 4)), 9, gpus=1, minutes=120
    )
    assert (now.free, now.waiting, now.wait_seconds / HOUR, now.minutes_that_start_now) == (1, 1, 5, 55)


def test_a_running_reservation_says_when_it_ends():
    now = availability(SITE, OFFERS["a6000"], cluster(reserved=[(-1, 2)]), 9, gpus=1, minutes=60)
    assert (now.obstacle, now.wait_seconds, now.minutes_that_start_now) == (
        "It is reserved for another 2 h.",
        2 * HOUR,
        None,
    )


@given(
    st.integers(0, 3),
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 48)), max_size=4),
    st.integers(-1, 9),
    st.integers(1, 3),
)
def test_every_alternative_is_allowed_and_starts_now(used, line, reserved_from, gpus):
    jobs = [running(1, used, 2), *(waiting(10 + n, *job) for n, job in enumerate(line))]
    snapshot = cluster(*jobs, reserved=[(reserved_from, reserved_from + 2)])
    asked = choose(SITE, OFFERS, {"profile": "a6000", "gpus": gpus, "hours": 6}, {}).resources
    for alternative in sooner_choices(OFFERS.values(), snapshot, asked, {}):
        choice = choose(SITE, OFFERS, alternative["options"], {})
        assert snapshot.forecast("a6000", "a6000").wait_seconds(choice.gpus, choice.minutes) == 0


def test_an_alternative_keeps_the_image_and_the_data_sets():
    snapshot = cluster(running(1, 2, 2))
    asked = choose(SITE, OFFERS, {"profile": "a6000", "gpus": 2}, {}).resources
    (alternative,) = sooner_choices(OFFERS.values(), snapshot, asked, {}, "base", ["scans", "masks"])
    assert (alternative["options"]["image"], alternative["options"]["data"]) == ("base", ["scans", "masks"])
    assert sooner_choices(OFFERS.values(), snapshot, asked, {}, "not-offered") == []


def test_reservations_are_read_with_their_node_ranges():
    output = (
        "ReservationName=lab StartTime=100 EndTime=200 Duration=1 Nodes=c[01-02,7],gpu NodeCnt=4 Flags=\n"
        "ReservationName=cores StartTime=1 EndTime=2 Nodes=c3 NodeName=c3 CoreIDs=0-3\n"
        "ReservationName=licence StartTime=1 EndTime=2 Nodes= NodeCnt=0\n"
    )
    assert read_reservations(output) == [Reservation(frozenset({"c01", "c02", "c7", "gpu"}), 100, 200)]
    assert read_reservations("No reservations in the system\n") == []
    assert list(expand_nodes("r[1-2]n[9-10]")) == ["r1n9", "r1n10", "r2n9", "r2n10"]


def test_the_card_of_a_node_that_the_pool_holds_names_the_loan():
    node = Node("c2", frozenset({"a6000"}), frozenset({"idle", "drain"}), read_gres("gpu:a6000:3"), ())
    lent, drained = (
        availability(SITE, OFFERS["a6000"], Snapshot([], [node], NOW), 9, 1, 60, nodes_lent).obstacle
        for nodes_lent in ({"c2"}, ())
    )
    assert "The GPU pool keeps c2 out of service for a loan" in lent
    assert drained == "Its nodes are out of service. It starts once one of them is back."


def test_others_wait_only_if_a_free_gpu_would_help_them():
    mine = running(1, 1, 4)
    assert not cluster(mine, waiting(2, 1, 8), reserved=[(1, 2)]).others_wait_for(mine)
    assert cluster(mine, waiting(2, 3, 1)).others_wait_for(mine)
    assert not cluster(mine, waiting(2, 3, 1)._replace(uid=mine.uid)).others_wait_for(mine)


def test_the_cpu_card_says_when_its_places_are_taken():
    node = Node("c1", frozenset({"rtx2080ti"}), frozenset({"mixed"}), (), ())
    jobs = [Job(str(number), 1, "RUNNING", qos=OFFERS["cpu"].qos) for number in range(8)]
    obstacles = [
        availability(SITE, OFFERS["cpu"], Snapshot(some, [node], NOW), 9, 0, 60).obstacle
        for some in (jobs[1:], jobs)
    ]
    assert obstacles == ["", "All 8 places for notebooks without a GPU are taken."]
