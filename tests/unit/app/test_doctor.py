"""How checks are run, and the verdicts that are slow or impossible to bring about on the trial."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from gpudesk.adapters.freeipa.diagnosis import Rights
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_nodes
from gpudesk.app.doctor import (
    certificates,
    compute_node,
    expiry_and_skew,
    freeipa,
    probe,
    probe_job,
    report,
    services,
    slurm,
)
from gpudesk.app.doctor.checks import all_checks
from gpudesk.app.doctor.runner import run_checks, verdict_of
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import Check, failed, ok, warning
from support.paths import CHECKOUT
from support.self_signed import self_signed
from support.waiting import until

SITE = load_site("salzburg")
CONFINED = {"TaskPlugin": "task/cgroup,task/affinity", "ConstrainDevices": "yes"}
RUN = probe_job.Run("7", "localhost", "COMPLETED, exit code 0:0", 1, "started", "/data/images")
NODE_TO_HUB = partial(compute_node.node_to_hub, SITE)
SOUND = {
    "closed_ports": {},
    "hub": ["abc", "127.0.0.1", 0.3],
    "is_called": True,
    "gpus": 8,
    "open_gpus": ["nvidia3"],
    "lacks": [],
    "sees_shared": True,
}


def site_with(section, **values):
    return SITE.model_copy(update={section: getattr(SITE, section).model_copy(update=values)})


def verdicts(*checks):
    return {check.key: verdict for check, verdict in run_checks(checks)}


def raising(error):
    def run(_):
        raise error

    return run


def test_checks_run_side_by_side_and_are_reported_in_their_order(tmp_path):
    def meet(own, other):
        (tmp_path / own).touch()
        until((tmp_path / other).exists)
        return ok(own)

    found = verdicts(Check("a", lambda _: meet("a", "b"), ""), Check("b", lambda _: meet("b", "a"), ""))
    assert list(found.values()) == [ok("a"), ok("b")]


def test_a_check_that_hangs_fails_and_its_children_end(tmp_path):
    def hang(_):
        subprocess.run(["sh", "-c", f"trap '' INT TERM; echo $$ >{tmp_path}/pid; exec sleep 600"])

    found = verdicts(
        Check("mount", hang, "Mend it.", seconds=2), Check("next", raising(KeyError()), "", ("mount",))
    )
    assert found["mount"] == failed("No answer within 2 s.", "Mend it.")
    assert found["next"][:2] == ("not checked", "Mend mount first.")

    def has_ended():
        try:
            return "(sleep) Z" in Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/stat").read_text()
        except OSError:
            return True

    until(has_ended)


@pytest.mark.parametrize(
    ("run", "message", "mend"),
    [
        (raising(Refusal("It is off.", "Turn it on.")), "It is off.", "Turn it on."),
        (raising(NoAnswer("sinfo: error:\nno route\n")), "sinfo: error: no route.", "Its own."),
        (raising(ValueError("odd")), "The check broke off with ValueError: odd", "Its own."),
        (
            lambda _: os.kill(os.getpid(), signal.SIGKILL),
            "The check was killed before it had an answer.",
            "Its own.",
        ),
    ],
)
def test_whatever_goes_wrong_in_a_check_is_a_failure_with_a_mend(run, message, mend):
    assert verdicts(Check("a", run, "Its own."))["a"] == failed(message, mend)


def test_the_problems_that_a_check_yields_outweigh_its_last_verdict_but_keep_its_evidence():
    slow, down, sound = warning("Slow.", "Wait."), failed("Down.", "Start it."), ok("Sound.", 7)

    async def awaited(_):
        yield slow
        yield sound

    found = verdicts(
        Check("none", lambda _: iter([sound]), ""),
        Check("two", lambda _: iter([slow, down, sound]), ""),
        Check("awaited", awaited, ""),
    )
    assert found == {
        "none": sound,
        "two": ("failed", "Down. Slow.", "Start it. Wait.", 7),
        "awaited": ("warning", "Slow.", "Wait.", 7),
    }


def test_one_replica_is_enough_to_go_on_and_a_skipped_check_names_the_first_break():
    found = verdicts(
        Check("ipa", lambda _: failed("Down.", "Start it."), "", server="one"),
        Check("ipa", lambda _: warning("Slow.", "Wait.")._replace(evidence=2), "", server="two"),
        Check("login", lambda _: ok("In."), "", ("ipa one",)),
        Check("rights", lambda _: ok("All."), "", ("login",)),
        Check("groups", lambda evidence: ok(str(evidence["ipa two"])), "", ("ipa",)),
    )
    assert found["rights"][:2] == ("not checked", "Mend ipa one first.")
    assert found["groups"] == ok("2")


@pytest.mark.parametrize("accounts", ["gpudesk", "existing"])
def test_every_need_comes_earlier_and_only_own_accounts_can_drift(accounts):
    seen = set()
    for check in all_checks(site_with("slurm", accounts=accounts), "student1", None):
        assert set(check.needs) <= seen and check.key not in seen and check.mend
        seen |= {check.name, check.key}
    assert ("drift" in seen) == (accounts == "gpudesk")


def test_the_manual_lists_every_check():
    manual = (CHECKOUT / "docs/reference/doctor.md").read_text()
    assert not [check.name for check in all_checks(SITE, None, None) if f"`{check.name}`" not in manual]


def test_a_site_file_with_a_mistake_is_the_one_failure(tmp_path):
    (tmp_path / "site.toml").write_text("format = ")
    as_root = "import os; os.geteuid = lambda: 0; from gpudesk.app.cli.main import main; main()"
    command = [sys.executable, "-c", as_root, "doctor", "--json", "--site", tmp_path / "site.toml"]
    done = subprocess.run(command, capture_output=True, text=True)
    (check,) = json.loads(done.stdout)["checks"]
    assert (done.returncode, done.stderr, check["check"], check["status"]) == (1, "", "site-file", "failed")


def test_the_text_has_the_mend_and_a_users_log_cannot_steer_the_terminal(capsys):
    report.print_text([report.Finding("freeipa", "one", failed("Log: \x1b]0;x\x07\rok", "Start it."))])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.split("\n")] == [
        "failed freeipa one: Log: ]0;x ok",
        "Mend: Start it.",
        "",
        "0 ok, 0 warnings, 1 failed, 0 not checked.",
        "",
    ]


@pytest.mark.parametrize(
    ("days", "names", "status", "words"),
    [
        (90, ["gpu.example.edu", "*.gpu.example.edu"], "ok", "lasts until"),
        (90, ["*.example.edu", "*.gpu.example.edu"], "ok", "lasts until"),
        (10, ["gpu.example.edu", "*.gpu.example.edu"], "warning", "expires on"),
        (90, ["gpu.example.edu"], "failed", "does not cover *.gpu.example.edu"),
        (10, ["*.gpu.example.edu"], "failed", "does not cover gpu.example.edu"),
    ],
)
def test_the_public_certificate(tmp_path, days, names, status, words):
    files = {"certificate": tmp_path / "crt", "key": tmp_path / "key"}
    for path, text in zip(files.values(), self_signed(days, *names), strict=True):
        path.write_text(text)
    site = site_with("hub", public_url="https://gpu.example.edu", **{k: str(v) for k, v in files.items()})
    verdict = verdict_of(certificates.public(site, {}))
    assert verdict.status == status and words in verdict.message
    files["key"].write_text(self_signed(days, "other")[1])
    assert "is not its key" in verdict_of(certificates.public(site, {})).message


def test_subdomains_that_are_on_are_no_warning():
    assert services.subdomains(site_with("hub", public_url="https://gpu.localhost"), {}).status == "ok"


@pytest.mark.parametrize(("seconds", "status"), [(-9, "ok"), (11, "warning"), (-121, "failed")])
def test_clock_skew(seconds, status):
    assert expiry_and_skew.clock_skew("c1", seconds).status == status


@pytest.mark.parametrize(
    ("groups", "roles", "days", "words"),
    [({"admins"}, (), 90, "is in admins"), ((), {"helpdesk"}, 90, "helpdesk"), ((), (), 5, "expires on")],
)
def test_a_service_account_with_too_many_rights_or_too_little_time(monkeypatch, groups, roles, days, words):
    rights = Rights(groups, roles, (), time.time() + days * 86400)
    monkeypatch.setattr(freeipa.diagnosis, "rights_of", lambda *_: rights)
    verdict = verdict_of(freeipa.hub_account(SITE, "ipa", {}))
    assert verdict.status == "warning" and words in verdict.message


def test_a_local_account_that_hides_a_freeipa_one():
    verdict = verdict_of(freeipa.user_lookup({"groups": {"root": 5001}}))
    assert verdict.status == "failed" and "root (0 here, 5001 there)" in verdict.message


def test_nodes_that_differ_from_the_site_file():
    actual = {each.name: each for each in read_nodes("c1|other|down|gpu:rtx2080ti:8|gpu:rtx2080ti:0")}
    assert [verdict[:2] for verdict in slurm.node_differences(SITE, actual)] == [
        ("failed", "Slurm lacks the nodes c2."),
        ("failed", "In Slurm, c1 is not in the partition rtx2080ti."),
        ("failed", "Out of service: c1."),
    ]


@pytest.mark.parametrize("lacking", CONFINED)
def test_slurm_that_does_not_confine_devices_is_a_warning(lacking):
    assert slurm.cgroups({"slurmctld": CONFINED}).status == "ok"
    assert slurm.cgroups({"slurmctld": CONFINED | {lacking: "no"}}).status == "warning"


@pytest.mark.parametrize(
    ("accounts", "level", "status"),
    [("gpudesk", "Operator", "failed"), ("existing", "Operator", "ok"), ("existing", "None", "warning")],
)
def test_the_workers_level_in_slurm(monkeypatch, accounts, level, status):
    monkeypatch.setattr(slurm.diagnosis, "clusters_in_accounting", lambda _: asyncio.sleep(0, ["one"]))
    monkeypatch.setattr(slurm.diagnosis, "admin_level", lambda *_: asyncio.sleep(0, level))
    settings = {
        "AccountingStorageType": "accounting_storage/slurmdbd",
        "ClusterName": "one",
    }
    verdict = verdict_of(slurm.accounting(site_with("slurm", accounts=accounts), {"slurmctld": settings}))
    assert verdict.status == status


@pytest.mark.parametrize(
    ("reason", "status"),
    [("Resources", "warning"), ("QOSMaxGRESPerUser", "warning"), ("launch failed requeued held", "failed")],
)
def test_a_busy_cluster_is_no_failure_but_a_job_that_cannot_start_is(reason, status):
    verdict = probe_job.not_started(Job("7", 1000, "PENDING", reason))
    assert verdict.status == status and reason in verdict.message
    assert compute_node.home(SITE, {"test-job": verdict.evidence}).status == "not checked"


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("started\npython: No module named gpudesk", "No module named gpudesk"),
        (probe.MARK + '{"gpus": "many"}', "made no report"),
        (probe.MARK + json.dumps(SOUND | {"lacks": ["jupyterlab"]}) + "\nlogout", "lacks jupyterlab"),
    ],
)
def test_a_node_without_gpudesk(log, words):
    verdict = compute_node.python(SITE, {"test-job": RUN._replace(log=log)})
    assert verdict.status == "failed" and words in verdict.message


@pytest.mark.parametrize(
    ("how", "change", "status", "words"),
    [
        (
            NODE_TO_HUB,
            {"hub": ["other", "127.0.0.1", 0]},
            "failed",
            "something other than this hub",
        ),
        (NODE_TO_HUB, {"hub": ["abc", "127.0.0.9", 0]}, "failed", "calls from 127.0.0.9"),
        (
            NODE_TO_HUB,
            {"closed_ports": {SITE.hub.portal_port: "refused"}},
            "ok",
            "reaches the hub",
        ),
        (compute_node.gpus, {"open_gpus": []}, "failed", "0 of the 8"),
        (compute_node.user_namespaces, {"has_user_namespaces": False}, "warning", "with a data set"),
        (compute_node.sandbox, {"has_sandbox": False}, "warning", "the autograder fails"),
        (compute_node.clock, {"hub": None}, "not checked", "did not reach the hub"),
    ],
)
def test_what_the_job_found(how, change, status, words):
    evidence = {"test-job": RUN, "node-python": SOUND | change, "hub": "abc", "slurmctld": CONFINED}
    verdict = how(evidence)
    assert verdict.status == status and words in verdict.message
