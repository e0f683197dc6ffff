"""Who can reach what in the hub: routes, tokens and enrolment."""

from support.fakes.notebook import FakeNotebook
from support.in_process.network import node_addresses


def test_batchspawners_route_is_gone(hub):
    for token in (hub.token("student1"), hub.trial.admin_token):
        assert hub.api("POST", "batchspawner", token, json={"port": 1}).status_code == 404
    assert hub.api("GET", "batchspawner").status_code == 404


def test_a_notebooks_token_is_not_in_its_script_and_ends_with_it_even_after_a_restart(cluster, hub):
    job_id = hub.start("student1")
    token, script = cluster.notebooks[job_id].token, cluster.slurm.job(job_id).script
    assert token not in script and "BEGIN" not in script
    cluster.restart("hub")
    assert hub.api("GET", "user", token).json()["name"] == "student1"
    hub.stop("student1")
    assert hub.api("GET", "user", token).status_code == 403


def test_one_student_cannot_see_or_stop_anothers_server(cluster, hub):
    job_id, token = hub.start("student1"), hub.token("student2")
    for path in ("users/student1", "users/student1/tokens", "users/student1/server/progress"):
        assert hub.api("GET", path, token).status_code in (403, 404), path
    session, _ = hub.log_in("student2")
    for path in ("/hub/spawn-pending/student1", "/hub/spawn/student1"):
        assert session.get(cluster.url + path).status_code in (403, 404), path
    assert hub.api("DELETE", "users/student1/server", token).status_code == 404
    assert (hub.me(token).json()["jobs"], hub.me("not-a-token").status_code) == ([], 403)
    assert cluster.states(job_id) == ["RUNNING"]


def test_a_job_enrols_once_as_its_owner_from_its_node(cluster, hub):
    cluster.silent_users.add("student1")
    notebook = cluster.notebooks[hub.submit("student1")]

    def call(step, **changes):
        return cluster.nodes.call(notebook.call(step, **changes))

    def refusal(step, **changes):
        status, reply = call(step, **changes)
        assert status == 403
        return reply["message"]

    assert "no server of this user" in refusal("enrol", uid=cluster.accounts.by_name("student2").pw_uid)
    assert "no server of this user" in refusal("enrol", launch="0123456789abcdef")
    assert "not its node c1" in refusal("enrol", address=node_addresses(cluster.site)["c2"])
    assert "does not say that it is running" in refusal("enrol", job_id="999999")
    assert "does not say that it is running" in refusal("enrol", restarts=1)
    assert "cannot be read" in refusal("enrol", secret="short")
    assert "has not enrolled" in refusal("ready", port=40000)
    first, after_a_lost_reply = (call("enrol")[1]["environment"] for _ in range(2))
    assert first["JUPYTERHUB_API_TOKEN"] == after_a_lost_reply["JUPYTERHUB_API_TOKEN"]
    assert "has enrolled already" in refusal("enrol", secret="that of another process")
    assert "has not enrolled" in refusal("ready", port=40000, secret="that of another process")


def test_a_waiting_job_cannot_enrol(cluster, hub):
    cluster.fill()
    notebook = FakeNotebook(cluster.slurm.job(hub.submit("student1")), node_addresses(cluster.site)["c1"])
    status, reply = cluster.nodes.call(notebook.call("enrol"))
    assert (status, "does not say that it is running" in reply["message"]) == (403, True)
