"""Booking a lab, and its hours as they come and go."""

from datetime import datetime, timedelta

from support.courses import DONE
from support.in_process.courses import Course


def book(course, start, minutes, **more):
    begins = datetime.fromtimestamp(start, course.trial.site.zone)
    times = {
        "day": begins.date(),
        "start": f"{begins:%T}",
        "end": f"{begins + timedelta(minutes=minutes):%T}",
    }
    return course.act("book-lab", **{"profile": "rtx2080ti", "places": 2, **times, **more})


def test_a_lab_needs_its_nodes_free_of_long_jobs_and_of_other_labs(cluster, hub):
    course, rival, start = Course(hub), Course(hub, "instructor2"), int(cluster.clock.time()) + 1800
    long_job = cluster.fill()
    assert "Jobs that are running on c1 may last until" in book(course, start, 5)[1]
    assert "holds 8 such notebooks" in book(course, start, 5, places=9)[1]
    cluster.run("scancel", long_job)
    assert "That time has passed" in book(course, start - 3600, 5)[1]
    with cluster.slurm.refusing("create reservation", "Requested nodes are busy"):
        assert "Nothing was booked" in book(course, start, 20)[1]
    assert book(course, start, 20) == DONE
    assert "has a lab" in book(course, start + 60, 5)[1]
    assert "c1 is booked from" in book(rival, start + 120, 5, places=1)[1]


def test_a_reservation_that_slurm_has_lost_is_made_again(cluster, hub):
    course, start = Course(hub), int(cluster.clock.time()) + 3600
    assert book(course, start, 60) == DONE
    cluster.run("scontrol", "delete", f"ReservationName=gpudesk-lab-{course.name}-{start}")
    cluster.clock.advance(minutes=10)
    assert f"StartTime={start} EndTime={start + 3600}" in cluster.run("scontrol", "show", "reservation")
