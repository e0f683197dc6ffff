"""The units that gpudesk generates, before a real systemd."""

from gpudesk.app.machines.systemd_units import unit_of
from gpudesk.core.deployment import SERVICES

VERIFY = """
    folder=$(mktemp -d)
    trap 'rm -r "$folder"' EXIT
    gpudesk site files "$folder" >/dev/null
    cd "$folder/etc/systemd/system"
    for unit; do cmp "$unit" "/etc/systemd/system/$unit"; done
    SYSTEMD_UNIT_PATH=$PWD:/usr/lib/systemd/system systemd-analyze verify --recursive-errors=no "$@"
"""


def test_the_trial_runs_the_generated_units_and_systemd_finds_no_fault_in_them(trial):
    done = trial.attempt("sh", "-ec", VERIFY, "verify", *map(unit_of, SERVICES))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
