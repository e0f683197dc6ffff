"""How the services come by the site's Slurm, and by rules that its sudo takes."""

import os
import shlex

import pytest

from gpudesk.adapters import sudo
from gpudesk.app.doctor import services
from gpudesk.app.doctor.runner import run_checks
from gpudesk.core import service_environment
from gpudesk.core.errors import Refusal
from gpudesk.core.service_environment import USUAL_PATH
from gpudesk.core.verdict import Check
from gpudesk_spawner.install import programs


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def shells(tmp_path, monkeypatch):
    """A Slurm that needs SLURM_CONF, and a stray one whose controller is down."""
    program(tmp_path / "site's", "scontrol", '[ "$SLURM_CONF" ] && echo is UP || echo fatal: no source >&2')
    program(tmp_path / "stray", "scontrol", "echo is DOWN")
    monkeypatch.setattr(programs, "PROGRAMS", ["scontrol"])
    monkeypatch.setattr(programs, "USUAL_PATH", "/nowhere")
    return lambda *shells: monkeypatch.setattr(programs, "_shells", lambda: shells)


def test_the_shell_that_reaches_a_controller_counts_and_only_what_is_needed_of_it(tmp_path, shells):
    login = {"PATH": f".:/root/bin:{tmp_path}/site's", "SLURM_CONF": "/opt/slurm.conf", "SECRET": "s"}
    shells({"PATH": f"{tmp_path}/stray"}, login)
    assert programs.variables_for_services() == {
        "SLURM_CONF": "/opt/slurm.conf",
        "PATH": f"{tmp_path}/site's:/nowhere",
    }


@pytest.mark.parametrize("change", [lambda path: path.chmod(0o777), lambda path: os.chown(path, 1234, 0)])
@pytest.mark.parametrize("folder", ["stray", "."])
def test_the_services_take_no_programs_from_where_a_user_can_write(tmp_path, shells, change, folder):
    shells({"PATH": f"{tmp_path}/stray"})
    change(tmp_path / folder)
    with pytest.raises(Refusal, match="others than root can change"):
        programs.variables_for_services()


def test_a_controller_that_is_down_does_not_stop_the_install(tmp_path, shells):
    shells({"PATH": f"{tmp_path}/stray"}, {})
    assert programs.variables_for_services() == {"PATH": f"{tmp_path}/stray:/nowhere"}


def test_a_slurm_without_its_configuration_is_refused_in_its_own_words(tmp_path, shells):
    shells({"PATH": f"{tmp_path}/site's"}, {})
    with pytest.raises(Refusal, match=r"fatal: no source.*Set PATH and SLURM_CONF"):
        programs.variables_for_services()


def test_a_command_under_sudo_gets_what_was_recorded_after_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(service_environment, "FILE", tmp_path / "environment")
    wanted = {"PATH": "/opt/a b#:/usr/bin", "SLURM_CONF": "/opt/$x.conf"}
    service_environment.FILE.write_text(f"# It's made.\n{service_environment.as_text(wanted)}")
    monkeypatch.setattr(os, "environ", {"PATH": "/usr/bin"})
    service_environment.fill_in()
    assert os.environ == {"PATH": "/usr/bin:/opt/a b#", "SLURM_CONF": "/opt/$x.conf"}


def test_doctor_does_not_find_slurm_by_its_own_path(tmp_path, monkeypatch):
    for name in services.SLURM_PROGRAMS:
        program(tmp_path, name, "")
    monkeypatch.setenv("PATH", f"{tmp_path}:{USUAL_PATH}")

    def verdict(**environment):
        return next(run_checks([Check("commands", services.programs, "")], {"worker": environment}))[1]

    assert "cannot run munge, sbatch" in verdict(PATH="/nowhere").message
    assert "cannot read their SLURM_CONF" in verdict(PATH=str(tmp_path), SLURM_CONF="/nowhere").message
    assert verdict(PATH=str(tmp_path)).status == "ok"


@pytest.mark.parametrize(
    ("version", "skips_pam"), [("Sudo version 1.9.16p2", True), ("sudo-rs 0.2.5", False)]
)
def test_only_the_original_sudo_is_told_to_skip_pam(tmp_path, monkeypatch, version, skips_pam):
    program(tmp_path, "sudo", f"echo {shlex.quote(version)}")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ("!pam_session" in sudo.rule("hub", "root", "/bin/x")) == skips_pam


def test_a_warning_of_sudos_is_no_refusal():
    assert sudo.has_refused("sudo-rs: interactive authentication is required\n")
    assert not sudo.has_refused("sudo: unable to resolve host hub\nTraceback: no module gpudesk\n")
