"""What `gpudesk hub install` and `uninstall` decide, apart from a machine."""

import tomllib
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from gpudesk.app.site import Site, site_path
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Slurm
from gpudesk.features.cloud import store as cloud
from gpudesk.features.pool.state import Gpu
from gpudesk.features.pool.tables import GPUS
from gpudesk.policy.job_submit import job_submit_lua
from gpudesk.policy.prerequisites import unmet_prerequisites
from gpudesk.policy.slurm_conf import slurm_conf
from gpudesk_spawner.install import in_slurm, site_changes, uninstaller
from gpudesk_spawner.install.record import Record
from gpudesk_spawner.install.steps import Plan


def site_with(change=lambda settings: None, name="salzburg"):
    settings = tomllib.loads(site_path(name).read_text())
    change(settings)
    return Site.model_validate(settings)


OLD = site_with()
MORE_CARDS = site_with(lambda s: s["groups"]["students"].update(profiles=list(s["profiles"])))


@pytest.mark.parametrize("name", ["salzburg", "stars", "osaka", "smart"])
def test_the_record_gives_the_same_site_back(name):
    site = site_with(name=name)
    saved = Record(settings=site.model_dump(mode="json", exclude_unset=True)).model_dump_json()
    assert site_changes.changed_keys(Record.model_validate_json(saved).site, site) == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s["hub"].update(state_folder="/srv/gpudesk"), "move that folder to /srv/gpudesk"),
        (lambda s: s.update(database={"url_file": "/etc/url"}), "restore --keep-site"),
    ],
)
def test_the_services_are_not_restarted_on_an_empty_database(change, words):
    with pytest.raises(Refusal, match=words):
        site_changes.refuse_losses(OLD, site_with(change))


@pytest.fixture
def plan_for(tmp_path, monkeypatch):
    """The steps for a site's own slurm.conf, into which the old site's lines were merged."""
    (tmp_path / "slurm.conf").write_text(f"ClusterName=own\n{slurm_conf(OLD)}# The end.\n")
    (tmp_path / "job_submit.lua").write_text(job_submit_lua(OLD))
    monkeypatch.setattr(in_slurm.socket, "gethostname", lambda: "hub.example.edu")
    monkeypatch.setattr(in_slurm, "unmet_prerequisites", lambda *_: [])
    monkeypatch.setattr(in_slurm, "run", lambda *command: (tmp_path / "ran").write_text(" ".join(command)))

    def plan_for(site, controller="hub(10.0.0.1)"):
        settings = {"SLURM_CONF": str(tmp_path / "slurm.conf"), "SlurmctldHost[0]": controller}
        in_slurm.add_files(plan := Plan(), site, OLD, settings)
        return plan

    return plan_for


def test_new_terms_of_a_partition_reach_slurms_files(tmp_path, plan_for):
    assert plan_for(OLD) == Plan()
    (tmp_path / "slurm.conf").chmod(0o640)
    plan_for(MORE_CARDS).carry_out()
    assert (tmp_path / "slurm.conf").read_text() == f"ClusterName=own\n{slurm_conf(MORE_CARDS)}# The end.\n"
    assert (tmp_path / "slurm.conf").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "job_submit.lua").read_text() == job_submit_lua(MORE_CARDS)
    assert (tmp_path / "ran").read_text() == "scontrol reconfigure"
    # The record still has the old site, as after a run in which Slurm did not answer.
    (tmp_path / "ran").unlink()
    plan_for(MORE_CARDS).carry_out()
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", ["-- The site's own.", f"{job_submit_lua(OLD)}-- A rule of the site's."])
def test_a_filter_with_rules_of_the_sites_stays_and_is_named(tmp_path, monkeypatch, plan_for, text):
    monkeypatch.setattr(in_slurm, "unmet_prerequisites", unmet_prerequisites)
    (tmp_path / "job_submit.lua").write_text(text)
    (plan := plan_for(OLD)).carry_out()
    assert (tmp_path / "job_submit.lua").read_text() == text
    assert "into job_submit.site.lua" in plan.notes[-1]


def test_rights_and_accounts_that_a_new_mode_leaves_behind_are_named():
    def notes(old, new):
        sites = (OLD.model_copy(update={"slurm": Slurm(**settings)}) for settings in (old, new))
        return " ".join(in_slurm.left_behind(*sites))

    below, existing = {"parent_account": "notebooks"}, {"accounts": "existing"}
    assert notes({}, {}) == notes(below, below) == notes(existing, below) == ""
    assert "adminlevel=none" in notes({}, below) and "Nobody keeps" not in notes({}, below)
    assert "delete coordinator account=notebooks" in notes(below, existing)
    assert "Nobody keeps" in notes(below, existing)


def test_changed_nodes_and_another_machines_files_are_left_to_the_administrator(tmp_path, plan_for):
    elsewhere = plan_for(MORE_CARDS, controller="head")
    assert not elsewhere.steps and "on head" in elsewhere.notes[0] and "Merge" in elsewhere.notes[1]
    (tmp_path / "job_submit.lua").write_text("-- The site's own.")
    more_cpus = plan_for(site_with(lambda s: s["nodes"]["c1"].update(cpus=999)))
    assert not more_cpus.steps and "restart Slurm" in more_cpus.notes[-1]


@pytest.mark.parametrize("empty_engine", ["sqlite"], indirect=True)
def test_an_uninstall_waits_for_what_would_go_on_unattended(engine, monkeypatch):
    monkeypatch.setattr(uninstaller.database, "connect", lambda _: engine)
    monkeypatch.setattr(uninstaller, "notebooks_of", lambda _: [("ada", SimpleNamespace(pod="running"))])
    with engine.begin() as connection:
        cloud.rent(connection, "cloud1", 1, 0, 3600)
        connection.execute(GPUS.insert().values(asdict(Gpu("0x1", "pool1", "t4", "", is_out=True))))
    found = list(uninstaller.obstacles_to(OLD, {"17"}))
    for words, obstacle in zip(["jobs 17", "of ada", "burst stop cloud1", "GPUs pool1"], found, strict=True):
        assert words in obstacle
