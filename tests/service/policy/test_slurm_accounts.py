"""The worker keeps Slurm's accounting in step with the site file and FreeIPA's groups."""

from gpudesk.runtime.slurm_accounts import DRIFT_SECONDS, GROUPS_SECONDS

SERVICES = ["worker"]


def test_a_newcomer_is_let_in_and_a_leaver_keeps_only_the_job_that_runs(cluster):
    newcomer = cluster.new_person()
    assert "Invalid account" in cluster.refusal(newcomer)
    running, _ = (cluster.sbatch("student1", "--gres=gpu:1") for _ in range(2))
    cluster.ipa("group_add_member", "students", user=[newcomer, "faculty1"])
    cluster.ipa("group_remove_member", "students", user="student1")
    cluster.ipa("group_remove_member", "faculty", user="faculty1")
    cluster.clock.advance(GROUPS_SECONDS)
    assert cluster.sbatch(newcomer) and cluster.refusal("student1")
    assert cluster.slurm.job(cluster.sbatch("faculty1")).account == "gpudesk-students"
    assert cluster.refusal("faculty1", "--account=gpudesk-faculty")
    assert [job["id"] for job in cluster.jobs("student1")] == [running]

    cluster.ipa("group_add_member", "students", user="student1")
    cluster.clock.advance(GROUPS_SECONDS)
    assert cluster.sbatch("student1")


def test_a_change_by_hand_is_put_back_and_slurm_is_otherwise_left_alone(cluster):
    qos, before = cluster.slurm.accounting.qos["gpudesk-students"], len(cluster.slurm.calls)
    wanted = dict(qos)
    cluster.run("sacctmgr", "modify", "qos", "gpudesk-students", "set", "MaxTRESPU=gres/gpu=3,node=1")
    for _ in range(DRIFT_SECONDS // GROUPS_SECONDS):
        cluster.clock.advance(GROUPS_SECONDS)
    assert qos == wanted
    assert sum("sacctmgr --immediate" in call for call in cluster.slurm.calls[before:]) == 1


def test_one_step_that_slurm_refuses_keeps_nobody_else_out_and_is_tried_again(cluster):
    with cluster.slurm.refusing("add user .*gpudesk-faculty", "Access/permission denied"):
        professor, student = cluster.new_person("faculty", in_slurm=False), cluster.new_person("students")
        assert cluster.refusal(professor) and cluster.sbatch(student)
    cluster.clock.advance(GROUPS_SECONDS)
    assert cluster.sbatch(professor)


def test_used_up_gpu_hours_refuse_a_gpu_and_spare_the_cpu(cluster, hub):
    cluster.slurm.add_past_job("student1", "gpudesk-students", cluster.clock.time() - 41 * 3600, 39.8 * 3600)
    own = cluster.slurm.accounting.associations["gpudesk-students", "student1"]
    cluster.until(lambda: own["MaxTRESMins"] == "billing=1", every=GROUPS_SECONDS)
    assert "GPU hours for this week are used up" in hub.refusal("student1", profile="rtx2080ti")
    assert hub.start("student1", profile="cpu")


def test_a_members_default_account_becomes_gpudesks_and_comes_back_when_they_leave(cluster):
    name, defaults = cluster.new_person(), cluster.slurm.accounting.default_accounts
    for account in ("physics", "astronomy"):
        cluster.run("sacctmgr", "add", "account", account)
        cluster.run("sacctmgr", "add", "user", name, f"account={account}")
    cluster.ipa("group_add_member", "students", user=name)
    cluster.until(lambda: defaults[name] == "gpudesk-students", every=GROUPS_SECONDS)
    cluster.restart("worker")
    cluster.ipa("group_remove_member", "students", user=name)
    cluster.until(lambda: defaults[name] != "gpudesk-students", every=GROUPS_SECONDS)
    assert cluster.slurm.job(cluster.sbatch(name)).account == "physics"


def test_every_change_to_an_association_names_the_cluster(cluster):
    cluster.new_person("students")
    changes = [call for call in cluster.slurm.calls if "--immediate" in call and " qos " not in call]
    assert changes and all("cluster=fake" in call for call in changes)


def test_a_qos_of_another_clusters_hub_is_left_alone(cluster):
    qos = cluster.slurm.accounting.qos["gpudesk-students"]
    qos |= {"Description": "gpudesk:theirs@elsewhere", "MaxJobsPU": "7"}
    cluster.restart("worker")
    cluster.until(lambda: "another hub's" in cluster.log("worker"))
    cluster.change_site(slurm={"prefix": "gpudesk2"})
    cluster.until(lambda: "gpudesk2-students" in cluster.slurm.accounting.qos)
    cluster.until(lambda: cluster.slurm.job(cluster.sbatch("student1")).qos == "gpudesk2-students")
    assert (qos["Description"], qos["MaxJobsPU"]) == ("gpudesk:theirs@elsewhere", "7")
