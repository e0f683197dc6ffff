"""Every rule and option of gpudesk's, on sudo-rs. It takes sudo's place in one mount namespace."""

import pytest

from gpudesk.adapters import sudo
from gpudesk_trial.layout import VENV

LAUNCHER, HELPER = f"{VENV}/bin/gpudesk-launcher", f"{VENV}/bin/gpudesk-storage"
CLOUD_FILES = """
from gpudesk.app.site import load_site
from gpudesk.features.cloud.suspend_program import files
for name, file in files(load_site("osaka"), "/usr/bin/echo").items():
    open(name, "w").write(file.content.replace("/usr/bin/echo/gpudesk", "echo $(id -un)"))
"""
SET_UP = f"""
    [ $0 = sudo ] || mount --bind /usr/bin/sudo-rs /usr/bin/sudo
    [ $0 = sudo ] || mount --bind /usr/bin/visudo-rs /usr/sbin/visudo
    mount -t tmpfs -o mode=755 tmpfs /etc/sudoers.d
    mount -t tmpfs -o mode=755 tmpfs /etc/gpudesk
    gpudesk hub sudo-rule >/etc/sudoers.d/gpudesk
    {VENV}/bin/python -c '{CLOUD_FILES}'
    chmod 755 /etc/gpudesk/cloud-stop
    for rules in /etc/sudoers.d/*; do chmod 440 $rules; visudo --check --quiet --file=$rules >&2; done
    try() {{ who=$1; shift; setpriv --reuid=$who --regid=$who --clear-groups "$@" </dev/null 2>&1 | tail -1; }}
    as="sudo --non-interactive"
"""
CASES = {
    f"gpudesk-hub $as --user=student1 {LAUNCHER}": "The launcher cannot read this request",
    f"gpudesk-hub $as --user=nobody {LAUNCHER}": "system accounts",
    f"gpudesk-worker $as {HELPER}": "There is no site file",
    "slurm /etc/gpudesk/cloud-stop 'cloud[1-2]'": "gpudesk-worker burst stop -- cloud[1-2]",
    f"gpudesk-hub $as --user=student1 {LAUNCHER} --help": None,
    f"gpudesk-hub $as --user=root {LAUNCHER}": None,
    f"gpudesk-hub $as --user=no-such-person {LAUNCHER}": None,
    f"gpudesk-worker $as {HELPER} --help": None,
    f"gpudesk-portal $as {HELPER}": None,
}


@pytest.mark.parametrize("kind", ["sudo", "sudo-rs"])
def test_the_rules_allow_and_refuse_the_same(trial, kind):
    script = SET_UP + "\n".join(f"try {case}" for case in CASES)
    answers = trial.run("unshare", "--mount", "sh", "-ec", script, kind).splitlines()
    for (case, wanted), answer in zip(CASES.items(), answers, strict=True):
        assert wanted in answer if wanted else sudo.has_refused(answer), (case, answer)
