"""Maintenance windows and announcements."""

from datetime import datetime

from support.courses import DONE


def at(cluster, minutes):
    return f"{datetime.fromtimestamp(cluster.clock.time() + minutes * 60, cluster.site.zone):%Y-%m-%dT%H:%M}"


def book(hub, start, end, **more):
    times = {"start": at(hub.trial, start), "end": at(hub.trial, end)}
    return hub.act("admin1", "maintenance", "book-maintenance", **{"reason": "New <disks>", **times, **more})


def test_only_an_admin_books_announces_and_ends(cluster):
    others, times = ["student1", "faculty1"], {"start": at(cluster, 60), "end": at(cluster, 120)}
    cluster.check_access("book-maintenance", ["admin1"], others, reason="Disks", **times)
    cluster.check_access("announce-to-all", ["admin1"], others, text="Hello", end=times["end"])
    cluster.check_access("remove-notice", ["admin1"], others, notice=1)
    assert not cluster.slurm.controller.reservations


def test_a_window_shows_everywhere_shortens_the_offers_and_ends_notebooks_on_time(cluster, hub):
    notebook, batch = hub.start("student1", hours=4), cluster.sbatch("faculty1", "--gres=gpu:1", "--time=600")
    assert book(hub, 90, 150) == DONE
    (reservation,) = cluster.slurm.controller.reservations.values()
    assert set(reservation.nodes) == set(cluster.site.nodes)
    cluster.clock.advance(60)
    session, launch = hub.log_in("student2")
    assert "Start now for 1 h" in launch.text
    for page in ("/hub/home", "/hub/help/", "/services/gpudesk/cluster"):
        assert "New &lt;disks&gt;" in session.get(cluster.url + page).text
    assert "Maintenance from" in hub.request("GET", "/hub/login").text
    assert "New <disks>" in hub.me(hub.token("student1")).json()["notices"][0]["text"]
    assert cluster.slurm.job(notebook).minutes == 240

    cluster.clock.advance(minutes=75)
    job = cluster.slurm.job(notebook)
    assert -60 <= job.start + job.minutes * 60 - reservation.start <= 0
    assert cluster.slurm.job(batch).minutes == 600
    cluster.until(lambda: "ends early, for maintenance" in cluster.mail_to("student1"))
    cluster.clock.advance(minutes=75)
    assert "disks" not in hub.page("student1", "cluster").text


def test_a_window_that_cannot_be_is_refused_and_leaves_nothing(cluster, hub):
    assert "end before it begins" in book(hub, 90, 30)[1]
    assert "no node c9" in book(hub, 30, 90, nodes="c1, c9")[1]
    assert (
        '"From" will not do. Check the year'
        in hub.act(
            "admin1",
            "maintenance",
            "book-maintenance",
            reason="x",
            start="0001-01-01T00:00",
            end=at(cluster, 9),
        )[1]
    )
    with cluster.slurm.down("create reservation"):
        assert "Nothing was booked" in book(hub, 30, 90)[1]
    assert cluster.sql("SELECT * FROM notices") == []


def test_a_lost_reservation_comes_back_and_an_announcement_makes_none(cluster, hub):
    assert book(hub, 600, 700, nodes="c1") == DONE
    assert (
        hub.act("admin1", "maintenance", "announce-to-all", text="Happy new year", end=at(cluster, 60))
        == DONE
    )
    cluster.slurm.controller.reservations.clear()
    cluster.clock.advance(minutes=11)
    assert [one.nodes for one in cluster.slurm.controller.reservations.values()] == [["c1"]]
    page = hub.page("student1", "usage").text
    assert "Maintenance of c1 from" in page and "Happy new year" in page
