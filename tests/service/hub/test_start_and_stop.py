"""A notebook's way through the queue, from the request to its end."""


def test_a_notebook_starts_answers_and_is_told_before_it_stops(cluster, hub):
    job = hub.start("student1")
    assert hub.request("GET", "/user/student1/api").json() == {"job_id": job}
    hub.stop("student1")
    assert (cluster.notebooks[job].farewells, cluster.jobs()) == (["The notebook was stopped."], [])


def test_a_notebook_waits_across_a_restart_of_the_hub(cluster, hub):
    blocker = cluster.fill()
    job = hub.submit("student1")
    cluster.restart("hub")
    assert hub.position("student1") == 1
    cluster.run("scancel", blocker)
    hub.until_ready("student1")
    assert hub.job_id("student1") == job


def test_a_notebook_ends_at_its_time_limit(cluster, hub):
    hub.start("student1", hours=2)
    cluster.clock.advance(minutes=119)
    assert hub.is_ready("student1")
    cluster.clock.advance(minutes=2)
    hub.until_gone("student1")
    assert "reached its time limit" in hub.home("student1")


def test_the_status_api_knows_a_notebook_by_its_own_token(cluster, hub):
    job = hub.start("student1")
    assert [each["id"] for each in hub.me(cluster.notebooks[job].token).json()["jobs"]] == [job]
