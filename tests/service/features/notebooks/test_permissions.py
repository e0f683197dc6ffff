"""Who may give a notebook more time."""


def test_only_its_owner_extends_a_notebook_and_needs_no_freeipa_for_it(cluster, hub):
    job, batch = hub.start("student1", hours=6), cluster.sbatch("faculty1", "--gres=gpu:1")
    cluster.clock.advance(5)
    with cluster.freeipa.down():
        cluster.check_access("extend", ["student1"], ["student2", "admin1"], job_id=job, minutes=60)
        cluster.check_access("extend", [], ["faculty1"], job_id=batch, minutes=60)
    assert cluster.slurm.job(job).minutes == 7 * 60
