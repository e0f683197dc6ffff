from gpudesk.core import deployment


def test_a_worker_that_runs_but_cannot_be_reached_is_not_healthy(cluster, hub):
    def failing():
        checks = hub.request("GET", "/services/gpudesk/health").json()["checks"]
        return [name for name, passes in checks.items() if not passes]

    cluster.until(lambda: failing() == [])
    (deployment.socket_folder(cluster.site) / "worker.sock").unlink()
    cluster.until(lambda: failing() == ["worker"])
    cluster.restart("worker")
    cluster.until(lambda: failing() == [])
