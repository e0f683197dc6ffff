"""What the service tests rely on Slurm for."""

import asyncio
import secrets

import pytest

from gpudesk.adapters.slurm import accounting, control, history, munge, reservations
from gpudesk.adapters.slurm.accounting import Accounting
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.demands import demands
from gpudesk.adapters.slurm.gres import total
from gpudesk.adapters.slurm.job_request import JobRequest, Resources, Startup
from gpudesk.adapters.slurm.launcher_client import LauncherClient
from gpudesk.adapters.slurm.limits import SHOW_QOS, SSHARE, read_gpu_time, read_qos
from gpudesk.adapters.slurm.node_details import cluster_details, node_details
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.adapters.slurm.reservations import SHOW_RESERVATIONS, Reservation, read_reservations
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import JOB_NAME, Tag
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.policy.associations import CLOSED
from support.trial import OWN_LIMIT
from support.waiting import until

ONE_GPU = Resources("rtx2080ti", "gpudesk-students", "gpudesk-students", "rtx2080ti", 1, 2, 3, 90)
# Another hub's tag, as the trial's hub would cancel a job of its own that it does not know.
TAG = Tag("contract", "notebook", "0123abcd")
NOTEBOOK = JobRequest(TAG, ONE_GPU, Startup("python", "https://hub.invalid", "0", prologue="exec sleep 600"))
run = asyncio.run


def jobs(systems):
    return {job.id: job for job in run(CommandReader(systems.slurm).jobs())}


def job_when(systems, job_id, state):
    return until(lambda: (job := jobs(systems)[job_id]).state == state and job)


def sbatch(systems, user, *options):
    return systems.cluster.sbatch(user, "--mem=1G", *options)


def test_the_launcher_submits_inspects_and_cancels_a_notebook(systems):
    launcher = LauncherClient(systems.slurm)
    job_id = run(launcher.submit("student1", NOTEBOOK)).job_id
    job = job_when(systems, job_id, "RUNNING")
    assert (job.tag, job.uid) == (TAG, systems.adapters.accounts.by_name("student1").pw_uid)
    assert (job.partitions, job.account, job.qos) == (("rtx2080ti",), ONE_GPU.account, ONE_GPU.qos)
    assert (job.node, job.gpus, job.gpu_model, job.minutes, job.end - job.start) == (
        "c1",
        1,
        "rtx2080ti",
        90,
        5400,
    )
    assert run(demands(systems.slurm))[job_id][:5] == (2, 3072, 1, {"c1"}, False)
    assert [seen.id for seen in run(launcher.inspect("student1", TAG, "")).jobs] == [job_id]
    assert run(launcher.inspect("student2", TAG, job_id)).jobs == []

    run(control.set_time_limit(systems.slurm, job_id, 25 * 60))
    assert jobs(systems)[job_id].end == job.start + 25 * 3600
    run(launcher.cancel("student2", job_id))
    assert jobs(systems)[job_id].state == "RUNNING"
    run(launcher.cancel("student1", job_id))
    job_when(systems, job_id, "CANCELLED")
    until(
        lambda: (
            [past.state for past in run(launcher.inspect("student1", TAG, job_id, True)).history]
            == ["CANCELLED"]
        )
    )
    assert run(launcher.inspect("student1", TAG, job_id, history=True)).name == JOB_NAME
    with pytest.raises(Refusal, match="did not change the time limit"):
        run(control.set_time_limit(systems.slurm, job_id, 30))


def test_a_job_without_an_association_or_a_node_to_fit_it_is_refused(systems):
    launcher = LauncherClient(systems.slurm)
    faculty = {"account": "gpudesk-faculty", "qos": "gpudesk-faculty"}
    for user, changes, words in [
        ("student1", faculty, "does not list you"),
        ("faculty1", faculty | {"gpus": 9}, "No node has"),
        ("no-such-user", {}, "may not act as no-such-user"),
    ]:
        with pytest.raises(Refusal, match=words):
            run(launcher.submit(user, NOTEBOOK._replace(resources=ONE_GPU._replace(**changes))))


def test_jobs_wait_for_gpus_in_order_and_for_their_owners_limit(systems):
    full = systems.cluster.fill()
    first, second, own_second = (sbatch(systems, f"student{n}", "--gres=gpu:1") for n in (1, 2, 1))
    held = sbatch(systems, "faculty1", "--gres=gpu:1", "--hold")
    systems.cluster.states(first, second)
    reader = CommandReader(systems.slurm)
    snapshot = Snapshot(run(reader.jobs()), run(reader.nodes()), systems.clock.time())
    assert [snapshot.position(snapshot.jobs[job_id]) for job_id in (first, second, held)] == [1, 2, None]
    assert (snapshot.jobs[first].node, snapshot.jobs[first].gpus) == ("", 1)
    assert [
        snapshot.nodes[node].free_gpus(model) for node, model in (("c1", "rtx2080ti"), ("c2", "a6000"))
    ] == [0, 3]

    run(control.cancel_waiting(systems.slurm, full))
    assert jobs(systems)[full].state == "RUNNING"
    run(control.cancel(systems.slurm, full))
    until(lambda: systems.cluster.states(first, second, own_second) == ["RUNNING", "RUNNING", OWN_LIMIT])
    run(control.cancel_waiting(systems.slurm, own_second))
    job_when(systems, own_second, "CANCELLED")


def test_a_share_takes_a_whole_gpu_from_those_who_want_one(systems):
    # The site gives shares only to courses.
    account = f"gpudesk.course.contract{secrets.token_hex(3)}"
    systems.callback(systems.remove_from_accounting, account)
    for step in (
        f"add account {account} Parent=gpudesk.course",
        f"add user name=faculty1 account={account} QOS=gpudesk-faculty DefaultQOS=gpudesk-faculty",
    ):
        run(accounting.apply(systems.slurm, step.split()))
    share = sbatch(systems, "faculty1", f"--account={account}", "--gres=shard:rtx2080ti:1")
    assert job_when(systems, share, "RUNNING").shards == 1
    c1 = run(node_details(systems.slurm))["c1"]
    assert (c1.node.free_gpus("rtx2080ti"), c1.node.free_shares("rtx2080ti", 4)) == (7, 31)
    assert (c1.cpus, c1.memory_mb_taken, c1.node.states - {"planned"}) == (40, 1024, {"mixed"})
    assert systems.cluster.states(sbatch(systems, "faculty2", "--gres=gpu:8")) != ["RUNNING"]


def test_a_requeued_job_waits_under_its_id_and_the_accounting_has_both_runs(systems):
    began = int(systems.clock.time()) - 1
    stays, again, once = (
        sbatch(systems, "faculty1", "--gres=gpu:2", *more) for more in ([], [], ["--no-requeue"])
    )
    until(lambda: systems.cluster.states(stays, again, once) == ["RUNNING"] * 3)
    until(lambda: systems.clock.time() > jobs(systems)[again].start + 1)
    assert not run(control.requeue_behind(systems.slurm, once, stays))
    assert run(control.requeue_behind(systems.slurm, again, stays))
    job_when(systems, once, "CANCELLED")
    assert job_when(systems, again, "PENDING").restarts == 1
    until(lambda: not explain(jobs(systems)[again].reason).in_line)
    run(control.set_qos(systems.slurm, again, "gpudesk-faculty"))

    def runs():
        found = run(history.runs_between(systems.slurm, began, int(systems.clock.time()) + 1, "faculty1"))
        return {
            one.job_id: (one.account, total(one.gres, "gpu"), bool(one.end))
            for one in found
            if one.start >= began
        }

    wanted = {job_id: ("gpudesk-faculty", 2, job_id != stays) for job_id in (stays, again, once)}
    until(lambda: wanted.items() <= runs().items())
    assert total(run(history.sizes(systems.slurm))[-1].gres, "gpu") == 11


def test_a_drained_node_keeps_its_jobs_and_takes_no_more_until_it_is_resumed(systems):
    def c2():
        return run(node_details(systems.slurm))["c2"]

    running = systems.cluster.fill("a6000", 1)
    run(control.drain(systems.slurm, "c2", 'fan "B"'))
    try:
        assert (c2().node.states, c2().reason, c2().node.in_service) == ({"mixed", "drain"}, 'fan "B"', False)
        waiting = sbatch(systems, "faculty1", "--partition=a6000", "--gres=gpu:1")
        assert [state == "RUNNING" for state in systems.cluster.states(running, waiting)] == [True, False]
        assert run(cluster_details(systems.slurm)).nodes_of_jobs == {running: ["c2"]}
    finally:
        run(control.undrain(systems.slurm, "c2"))
    job_when(systems, waiting, "RUNNING")
    assert c2().reason == ""
    with pytest.raises(NoAnswer, match="Invalid node state"):
        run(control.resume(systems.slurm, "c2"))


def test_a_node_that_is_set_down_says_why_and_its_job_goes_back_into_the_queue(systems):
    job_id = systems.cluster.fill("a6000", 1)
    for verb, state in [("suspend", "SUSPENDED"), ("resume", "RUNNING")]:
        run(systems.slurm.run("scontrol", verb, job_id))
        job_when(systems, job_id, state)
    run(systems.slurm.run("scontrol", "update", "NodeName=c2", "State=DOWN", "Reason=power supply"))
    try:
        c2 = run(node_details(systems.slurm))["c2"]
        assert (c2.node.is_down, c2.reason) == (True, "power supply")
        assert job_when(systems, job_id, "PENDING").restarts == 1
        launcher = LauncherClient(systems.slurm)
        until(
            lambda: (
                "NODE_FAIL" in [r.state for r in run(launcher.inspect("faculty2", TAG, job_id, True)).history]
            )
        )
    finally:
        run(control.resume(systems.slurm, "c2"))
    until(lambda: run(node_details(systems.slurm))["c2"].node.in_service)


def test_a_reservation_keeps_out_the_jobs_that_would_reach_into_it(systems):
    start = int(systems.clock.time()) + 1800
    wanted = Reservation(frozenset({"c2"}), start, start + 3600)
    run(reservations.create(systems.slurm, "contract", "gpudesk-instructors", wanted))
    try:
        assert run(systems.slurm.query(SHOW_RESERVATIONS, read_reservations)) == [wanted]
        assert run(cluster_details(systems.slurm)).bookings == [("contract", "c2", start, start + 3600, True)]
        with pytest.raises(NoAnswer):
            run(reservations.create(systems.slurm, "contract2", "gpudesk-faculty", wanted))
        short, long = (
            sbatch(systems, "faculty1", "--partition=a6000", "--gres=gpu:1", f"--time={m}") for m in (5, 60)
        )
        job_when(systems, short, "RUNNING")
        assert systems.cluster.states(long) != ["RUNNING"]
    finally:
        run(reservations.delete(systems.slurm, "contract"))
    assert run(reservations.names(systems.slurm)) == set()


def test_accounting_is_read_back_as_it_was_planned_and_a_closed_association_takes_no_job(systems):
    name, slurm = f"gpudesk-contract{secrets.token_hex(3)}", systems.slurm
    qos = {"Flags": "DenyOnLimit", "GraceTime": "00:05:00", "MaxWall": "1-00:00:00", "MaxJobsPU": "2"}
    own = {"QOS": "gpudesk-faculty", "DefaultQOS": "gpudesk-faculty", "GrpTRESMins": "billing=120000"}

    def apply(qos, own):
        wanted = Accounting(
            {name: qos}, {name: {}}, {(name, "faculty1"): own}, parents={name: "gpudesk-faculty"}
        )
        for step in accounting.plan(wanted, run(accounting.read_accounting(slurm))):
            run(accounting.apply(slurm, step))
        assert accounting.plan(wanted, run(accounting.read_accounting(slurm))) == []

    systems.callback(systems.remove_from_accounting, name)
    apply(qos | {"MaxTRESPU": "cpu=4,gres/gpu=3"}, own)
    assert run(slurm.query(SHOW_QOS, read_qos))[name] == (3, 2, 1440)
    assert until(lambda: run(slurm.query(SSHARE, read_gpu_time))["faculty1"].get(name)) == (0, 120)
    job_id = sbatch(systems, "faculty1", f"--account={name}", "--gres=gpu:1", "--hold")
    assert (jobs(systems)[job_id].account, jobs(systems)[job_id].qos) == (name, "gpudesk-faculty")
    apply(qos | {"MaxTRESPU": "cpu=4", "MaxJobsPU": ""}, own | CLOSED)
    assert "GrpSubmit" in systems.cluster.refusal("faculty1", f"--account={name}", "--gres=gpu:1")
    with pytest.raises(NoAnswer):
        run(accounting.apply(slurm, ["add", "user", "name=faculty1", "account=no-such-account"]))


def test_munge_tells_whose_a_credential_is(systems):
    uid = systems.adapters.accounts.by_name("student1").pw_uid
    assert run(munge.decode(systems.slurm, systems.munge("student1", '{"a": 1}'))) == (uid, '{"a": 1}')
    with pytest.raises(NotAllowed):
        run(munge.decode(systems.slurm, "MUNGE:forged:"))
