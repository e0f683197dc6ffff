def test_within_two_minutes_a_disabled_user_loses_notebook_and_token(cluster, hub):
    hub.start("student1")
    token = hub.token("student1")
    assert hub.api("GET", "user", token).ok
    cluster.ipa("user_disable", "student1")
    cluster.until(lambda: not cluster.jobs(), seconds=120, every=10)
    cluster.until(lambda: hub.api("GET", "user", token).status_code == 403, seconds=0)
