"""The rules of profiles/stars.toml, each tried through the hub and with plain sbatch."""

import re
import secrets
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from gpudesk.core.database.acceptances import digest_of
from gpudesk_trial import cgroups, machines
from gpudesk_trial.layout import inside
from support.courses import DONE
from support.trial import OWN_LIMIT, SHARED_LIMIT
from support.waiting import until

SITE, pytestmark = "stars", pytest.mark.long
CENTRE = "belong on the national centre"
TOMORROW = str(date.today() + timedelta(days=1))
SHORT_GRACE = {"order": "fair-share", "grace_minutes": 0.25}
LAPSE = """
import sqlite3, time
with sqlite3.connect("/var/lib/gpudesk/worker/gpudesk.sqlite") as database:
    database.execute("UPDATE grants SET ends_at = ? WHERE state = 'granted'", [time.time()])
"""


@pytest.fixture(scope="module", autouse=True)
def short_grace(site, trial):
    with trial.site_setting("worker", scheduling=SHORT_GRACE):
        until(lambda: "00:00:15" in trial.run("sacctmgr", "-nP", "show", "qos", "format=GraceTime"))
        yield


@pytest.fixture(scope="module")
def accepted():
    return set()


@pytest.fixture(autouse=True)
def rules_are_accepted(trial, hub, accepted):
    for name in {"member1", "member2", "student1", "neighbour1", "neighbour2"} - accepted:
        digest = {"digest": digest_of(trial.site.rules.text)}
        assert hub.submit_form("/hub/rules", digest, hub.log_in(name)[0])[1].ok
        accepted.add(name)


def powerful(trial, user, gres, *options):
    return trial.sbatch(user, "--partition=powerful", f"--gres=gpu:{gres}", *options)


def grant(hub, user, gpus):
    asked = hub.act(
        user, "grants", "ask", partition="powerful", gpus=gpus, reason="A deadline", last_day=TOMORROW
    )
    assert asked == DONE
    number = re.search(r'data-grant="(\d+)"', hub.page(user, "grants").text)[1]
    assert hub.act("approver1", "grants", "approve", grant=number) == DONE
    return number


def test_plan_says_what_holds_people_to_each_rule(trial):
    said = trial.run("gpudesk", "policy", "plan")
    assert re.search(r"partitions.powerful.leave_one_gpu +Slurm enforces", said)
    assert not re.search(r"partitions.powerful.leave_one_gpu +gpudesk watches", said)
    assert re.search(
        r"partitions.standard.leave_one_gpu +gpudesk watches \(requeue, on small1, small2\)", said
    )
    assert "Not all of this holds" not in said
    with trial.file(
        "/etc/slurm/job_submit.lua", f"{trial.run('cat', '/etc/slurm/job_submit.lua')}\n-- old\n"
    ):
        assert "job_submit.lua is not as gpudesk wrote it" in trial.run("gpudesk", "policy", "plan")


@pytest.mark.parametrize(
    ("user", "options", "flags", "words"),
    [
        ("member1", {"profile": "gtx1080ti", "hours": 9}, "--gres=gpu:1 -t 9:00:00", CENTRE),
        ("member1", {"profile": "gtx1080ti", "gpus": 3}, "--gres=gpu:3", "all GPUs of a node"),
        ("member1", {"profile": "a100", "gpus": 2}, "-p powerful --gres=gpu:a100:2", '"More GPUs"'),
        (
            "member1",
            {"profile": "a100-best-effort", "gpus": 3},
            "-p best-effort --gpus=a100:3",
            "all GPUs of a node",
        ),
        (
            "member1",
            {"profile": "a40-best-effort", "hours": 73},
            "-p best-effort -G a40:1 -t 73:00:00",
            "72 hours",
        ),
        ("member1", {"profile": "a40"}, "-p nextdoor --gres=gpu:a40:1", "not open to you"),
        ("student1", {"profile": "a100"}, "-p powerful --gres=gpu:1", "not open to you"),
    ],
)
def test_hub_and_sbatch_refuse_alike(trial, hub, user, options, flags, words):
    assert words in hub.refusal(user, **options)
    assert words in trial.refusal(user, *flags.split())
    assert trial.jobs() == []


def test_no_other_spelling_gets_sbatch_past_the_rules(trial):
    for user, flags in [
        ("member1", "--exclusive --gres=gpu:1"),
        ("member1", "--exclusive=user --gres=gpu:1"),
        ("member1", "--exclusive --gres=gpu:1 --qos=gpudesk-members,gpudesk.best-effort.members"),
        ("member1", "-n3 --gpus-per-task=1"),
        ("member1", "-N2 --gres=gpu:2"),
        ("member1", "-p powerful --gres=gpu:a100:1,gpu:v100:1"),
        ("member1", "-p powerful --gres=gpu:2 --qos=gpudesk.granted.members.powerful.2"),
        ("member1", "-p powerful --gres=gpu:1 -t 20:00:00 --qos=GPUDESK.best-effort.members"),
        ("member1", "-p powerful,best-effort --gres=gpu:1"),
        ("member1", "-p powerful --qos=gpudesk-standard-cpu"),
        ("member1", "-p best-effort --gres=shard:1"),
        ("member1", "--gres=gpu:1 -c9"),
        ("member1", "--gpus=1 --cpus-per-gpu=9"),
        ("member1", "--gres=gpu:1 --mem=65G"),
        ("member1", "--gres=gpu:1 --mem=0"),
        ("member1", "--gres=gpu:1 -c8 --mem-per-cpu=9G"),
        ("member1", "--gpus=1 --mem-per-gpu=65G"),
        ("student1", "-p nextdoor --gres=gpu:a40:1"),
    ]:
        assert "submission failed" in trial.refusal(user, *flags.split()), flags
    held = trial.sbatch("member1", "--hold", "--gres=gpu:1", "-c8", "--mem=64G")
    for change in ["NumCPUs=20", "MinMemoryNode=100000", "Gres=gpu:3", "Partition=best-effort"]:
        assert trial.attempt("scontrol", "update", f"JobId={held}", change, user="member1").returncode, change
    trial.run("scontrol", "update", f"JobId={held}", "Name=renamed", "TimeLimit=5", user="member1")
    trial.run("scontrol", "release", held, user="member1")
    until(lambda: trial.states(held) == ["RUNNING"])


def test_one_powerful_gpu_over_all_jobs_and_others_besides(trial, hub):
    jobs = [powerful(trial, "member1", "1", "--nodelist=ampere"), powerful(trial, "member1", "v100:1")]
    jobs += [hub.submit("member1", profile="a100"), trial.sbatch("member1", "--gres=gpu:2")]
    assert trial.states(*jobs) == ["RUNNING", OWN_LIMIT, OWN_LIMIT, "RUNNING"]


def test_work_spreads_over_equal_nodes_and_a_gpu_stays_free_on_each(trial, hub):
    first, second = (trial.sbatch("member1", "--gres=gpu:1") for _ in range(2))
    assert trial.states(first, second) == ["RUNNING"] * 2
    assert {job["node"] for job in trial.jobs()} == {"small1", "small2"}

    # Slurm counts by model, so on equal nodes the worker has to step in.
    last = trial.sbatch("member1", "--gres=gpu:2", "--nodelist=small1")
    until(lambda: "held all GPUs of small1" in hub.home("member1"), every=2)
    until(lambda: trial.states(first, second, last) == ["RUNNING", "RUNNING", "Dependency"])

    trial.run("scancel", last)
    trial.sbatch("member1", "--gres=gpu:2", "--nodelist=small2", "--no-requeue")
    until(lambda: "all GPUs of small2. It was ended" in hub.home("member1"), every=2)


def test_a_project_shares_limits_and_a_folder(trial, hub, visit):
    name, third = f"p{secrets.token_hex(3)}", trial.new_person("members")
    owner = visit("member1")
    owner.go_to("Projects")
    form = owner.page.locator("#new-project")
    form.get_by_label("Title").fill("<b>Action</b> detection")
    form.get_by_label("Short name").fill(name.upper())
    form.get_by_label("Members").fill(f"Member2@cluster.test, {third}; nobody-at-all")
    form.get_by_role("button").click()
    expect(owner.page.get_by_role("alert")).to_contain_text(
        "no account, or more than one, for: nobody-at-all"
    )
    form.get_by_label("Members").fill(f"Member2@cluster.test, {third}")
    form.get_by_role("button").click()
    expect(owner.page.locator(f"[data-project={name}]")).to_contain_text(
        re.compile("<b>Action.*member2", re.S)
    )
    assert owner.accessibility_violations("main") == []
    owner.screenshot("projects")

    account = f"--account=gpudesk.project.{name}"
    jobs = [powerful(trial, user, "v100:1", account) for user in ("member1", third)]
    jobs.append(hub.submit("member2", profile="v100", project=name))
    assert trial.states(*jobs) == ["RUNNING", "RUNNING", SHARED_LIMIT]
    # A second account gives no second powerful GPU.
    assert trial.states(powerful(trial, "member1", "a100:1")) == [OWN_LIMIT]
    more = [trial.sbatch(user, "--gres=gpu:2", account) for user in ("member1", third)]
    assert trial.states(*more) == ["RUNNING", SHARED_LIMIT]

    folder = f"/data/projects/{name}"
    trial.run("sh", "-c", f"echo one >{folder}/notes", user=third)
    hub.stop("member2")
    trial.cancel_every_job()
    hub.start("member2", profile="gtx1080ti", project=name)
    assert hub.kernel("member2").run(f"print(open('{folder}/notes', 'a').write('two'))") == "3"
    assert "Permission denied" in trial.attempt("ls", folder, user="student1").stderr
    assert "cannot charge" in hub.refusal("student1", profile="gtx1080ti", project=name)
    assert "Invalid account" in trial.refusal("student1", account)
    assert hub.act("member2", "projects", "add-members", name=name, members="student1")[0] == 403
    assert hub.act("student1", "projects", "create-project", name="mine", title="Mine")[0] == 403

    owner.page.once("dialog", lambda dialog: dialog.accept())
    owner.page.get_by_role("button", name=f"Remove {third}").click()
    expect(owner.page.get_by_role("status")).to_contain_text(f"took {third} out")
    assert trial.refusal(third, account, "--gres=gpu:1")
    assert hub.act("member1", "projects", "close-project", name=name) == DONE
    assert trial.refusal("member1", account, "--gres=gpu:1")
    assert trial.run("cat", f"{folder}/notes", user="member2") == "one\ntwo"


def test_more_gpus_from_the_request_to_an_objection(trial, hub, visit):
    holder, approver, objector = visit("member1"), visit("approver1"), visit("member2")
    reason = f"<i>Deadline</i> {secrets.token_hex(3)}"
    holder.go_to("More GPUs")
    holder.page.get_by_label("GPUs in all").fill("4")
    holder.page.get_by_label("Reason").fill(reason)
    holder.page.get_by_role("button", name="Ask").click()
    expect(holder.page.get_by_role("status")).to_contain_text("gone to the approvers")
    number = holder.page.locator("[data-grant]").first.get_attribute("data-grant")
    for user in ("member1", "member2", "student1"):
        assert hub.act(user, "grants", "approve", grant=number)[0] == 403
    assert trial.refusal("member1", "-p", "powerful", "--gres=gpu:a100:2")

    approver.open("/hub/home")
    expect(approver.page.locator("#unread")).to_contain_text(reason)
    approver.open("/services/gpudesk/grants")
    approver.screenshot("grants")
    assert approver.accessibility_violations("main") == []
    approver.page.locator("tr", has_text=reason).get_by_role("button", name="Approve").click()
    expect(approver.page.get_by_role("status")).to_contain_text("You have granted 4 GPUs")

    assert "all GPUs of a node" in trial.refusal("member1", "-p", "powerful", "--gres=gpu:a100:3")
    kept = powerful(trial, "member1", "a100:1")
    holder.open("/hub/spawn")
    holder.screenshot("launch-stars")
    holder.launch("rtx8000", gpus=3)
    holder.until_in_lab()
    small, large = powerful(trial, "member1", "v100:1"), powerful(trial, "member1", "v100:2")
    assert trial.states(kept, small, large) == ["RUNNING", OWN_LIMIT, OWN_LIMIT]

    objector.go_to("Team")
    expect(objector.page.locator("[data-node=rtx]")).to_contain_text(
        re.compile(r"3 . RTX 8000.*member1@cluster.test", re.S)
    )
    assert objector.accessibility_violations("main") == []
    objector.screenshot("team")
    objector.open("/services/gpudesk/grants")
    row = objector.page.locator("tr", has_text=reason)
    row.get_by_label("Comment").fill("I need one")
    row.get_by_role("button", name="Object").click()
    expect(objector.page.get_by_role("status")).to_contain_text("The grant has ended")
    assert trial.refusal("member1", "-p", "powerful", "--gres=gpu:v100:2")
    expect(holder.toast("member2 objected").first).to_contain_text("I need one")
    assert hub.is_ready("member1")

    hub.until_gone("member1")
    until(lambda: trial.states(kept, small, large) == ["RUNNING", OWN_LIMIT, None])
    assert "cannot have 2 GPUs" in hub.refusal("member1", profile="a100", gpus=2)
    until(lambda: re.search(f"{reason}.*I need one.*back to 1 GPU", trial.mail_to("member1"), re.S))
    assert reason in trial.mail_to("approver2")
    trail = re.findall(r">(reclaim|objection|GPUs granted|GPUs asked for)<", hub.page("admin1", "audit").text)
    assert trail[:5] == ["reclaim", "reclaim", "objection", "GPUs granted", "GPUs asked for"]
    assert [hub.page("student1", page).status_code for page in ("team", "grants", "audit", "projects")] == [
        403
    ] * 4


def test_a_grant_lapses_by_itself_and_keeps_a_gpu_free_meanwhile(trial, hub):
    grant(hub, "member2", 4)
    jobs = [powerful(trial, "member2", gres) for gres in ("a100:1", "a100:1", "a100:1", "v100:1")]
    assert trial.states(*jobs) == ["RUNNING", "RUNNING", OWN_LIMIT, "RUNNING"]
    trial.python(LAPSE)
    until(lambda: trial.states(*jobs) == ["RUNNING", None, OWN_LIMIT, None], every=1)
    assert "has lapsed" in hub.page("member2", "messages").text


def test_best_effort_runs_on_another_teams_node_until_they_need_it(trial, hub, visit):
    member = visit("member1")
    expect(member.card("a40-best-effort")).to_contain_text("Best effort")
    member.launch("a40-best-effort", hours=48)
    member.until_in_lab()
    expect(member.page.locator("#jp-main-statusbar")).to_contain_text("best effort")
    batch = trial.sbatch("member2", "--partition=best-effort", "--gres=gpu:a40:1", "--time=2-0")
    assert trial.states(batch) == ["RUNNING"]

    normal = trial.sbatch("neighbour1", "--partition=nextdoor", "--gres=gpu:a40:2")
    expect(member.toast("more important job")).to_be_visible()
    until(lambda: trial.states(normal) == ["RUNNING"], seconds=90)
    until(lambda: "put it back in the queue" in hub.home("member1"), every=1)


def test_shares_and_whole_gpus_count_against_one_limit(trial, hub):
    def share():
        return trial.sbatch("neighbour1", "--partition=nextdoor", "--gres=shard:1", "--mem=1G")

    hub.start("neighbour1", profile="a40-share")
    assert "GPU is shared" in hub.kernel("neighbour1").run(
        "import time; from gpudesk_notebook import panel; time.sleep(3); print(panel())"
    )
    jobs = [
        trial.sbatch("neighbour1", "--partition=nextdoor", "--gres=gpu:2g.10gb:1"),
        share(),
        share(),
        share(),
    ]
    jobs += [share(), hub.submit("neighbour1", "second", profile="a40")]
    assert trial.states(*jobs) == [*["RUNNING"] * 4, *[OWN_LIMIT] * 2]
    assert trial.refusal("neighbour2", "--partition=nextdoor", "--gres=shard:9")


def test_an_idle_slice_and_an_idle_share_go_back_while_a_neighbour_computes(trial, hub):
    with trial.site_setting(idle={"minutes": 0.5, "minutes_while_others_wait": 0.5, "warning_minutes": 0.1}):
        hub.start("neighbour1", profile="a40-share")
        hub.kernel("neighbour1").run("import simulated_gpu; simulated_gpu.use(gb=2, load=80)")
        hub.start("neighbour2", profile="a40-share")
        hub.kernel("neighbour2").run("import simulated_gpu; simulated_gpu.use(gb=2)")
        hub.start("student1", profile="slice")
        limits = "printenv GPUDESK_GPU_PART TF_PER_DEVICE_MEMORY_LIMIT_MB PYTHONPATH"
        in_run = trial.run("sh", "-c", f"gpudesk run --profile a40-share --wait {limits}", user="neighbour1")
        assert in_run.split() == hub.kernel("neighbour1").run(f"!{limits}").split() != []
        for name in ("neighbour2", "student1"):
            hub.until_gone(name)
            assert "was idle" in hub.home(name)
        assert hub.is_ready("neighbour1")


def test_someone_who_may_have_only_slices_in_a_mixed_partition_gets_one(trial, hub):
    jobs = [
        hub.start("student1", profile="slice"),
        trial.sbatch("student2", "-p", "nextdoor", "--gres=gpu:1"),
    ]
    assert trial.states(*jobs) == ["RUNNING"] * 2
    assert trial.run("squeue", "--noheader", "--Format=tres-alloc:200").count("gres/gpu:2g.10gb=1") == 2


def test_a_groups_priority_comes_first_and_then_fair_share(trial, hub):
    busy, idle = trial.new_people(["students"], ["students"])
    used = trial.sbatch(busy, "--gres=gpu:1", script="sleep 5")
    until(lambda: trial.states(used) == [None])
    with trial.reservation("small1,small2", 0):
        jobs = [trial.sbatch(user, "--gres=gpu:1") for user in (busy, idle)]
        jobs.append(hub.submit("member1", profile="gtx1080ti"))
        # Slurm works the shares out when it starts, and otherwise once a minute.
        trial.restart("slurmctld")
        until(
            lambda: trial.run("squeue", "--noheader", "--sort=-p,i", "--format=%A").split() == jobs[::-1],
            90,
            1,
        )


def test_the_switch_to_this_site_left_nothing_of_kubernetes(trial):
    assert not {machine.name for machine in machines.booted()} & {"kubernetes", "k1"}
    assert not list(inside("/etc/gpudesk").glob("kubeconfig*"))
    assert not list(cgroups.MOUNTS.glob(f"*/{cgroups.NAME}/k1"))
    assert trial.attempt("sh", "-c", "command -v kubectl").returncode
