"""Someone who was away hears that their notebook has ended."""


def test_the_owner_gets_one_mail_that_says_what_was_kept(cluster, hub):
    def report(job_id, token, **fields):
        path = f"/services/gpudesk/api/jobs/{job_id}/end"
        return hub.request("POST", path, token, data=fields, allow_redirects=False).status_code

    job_id, token = hub.start("student1"), hub.token("student1")
    cluster.clock.advance(5)
    assert report(job_id, "no token", why="idle") != 200
    assert report(cluster.sbatch("student1"), token, why="idle") == 403
    assert report(job_id, token, why="<b>") == 400
    assert [report(job_id, token, why="idle", whole=2, lost=1) for _ in range(2)] == [200, 200]
    (mail,) = cluster.until(lambda: cluster.mail.messages)
    text = " ".join(mail.get_content().split())
    assert mail["To"] == "student1@cluster.test"
    assert "was idle" in text and "of 2 files are kept" in text and "of 1 file could not be kept" in text
