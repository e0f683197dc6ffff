from gpudesk.core import deployment
from support.hub import new_session


def test_only_their_own_token_reads_the_metrics_and_it_reads_nothing_else(cluster, hub):
    token = deployment.service_secret(cluster.site, "hub", "metrics-token")
    for path in ("/hub/metrics", "/services/gpudesk/metrics"):
        assert new_session().get(cluster.url + path, allow_redirects=False).status_code == 403
        assert hub.request("GET", path, hub.token("student1")).status_code == 403
        assert hub.request("GET", path, token).status_code == 200
    assert hub.api("GET", "users", token).status_code == 403
    assert hub.me(token).status_code == 403
