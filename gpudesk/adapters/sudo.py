"""Rules and messages of sudo, and of sudo-rs, which Ubuntu has in its place from 25.10."""

import contextlib
import re
import subprocess


def is_sudo_rs() -> bool:
    with contextlib.suppress(OSError):
        done = subprocess.run(["sudo", "--version"], capture_output=True, stdin=subprocess.DEVNULL)
        return b"sudo-rs" in done.stdout + done.stderr
    return False


def rule(account: str, run_as: str, program: str, takes_arguments: bool = False) -> str:
    """No wildcard for the arguments: sudo-rs before 0.2.13 takes it literally."""
    # No login is meant, so a site's limits and access lists for logins should not count. sudo-rs cannot skip PAM.
    without_pam = "" if is_sudo_rs() else ", !pam_session, !pam_setcred, !pam_acct_mgmt"
    arguments = "" if takes_arguments else ' ""'
    return (
        f"Defaults!{program} !use_pty{without_pam}\n{account} ALL=({run_as}) NOPASSWD: {program}{arguments}\n"
    )


def has_refused(errors: str) -> bool:
    """By its last word: it also warns, of a host name or another's rule, and then runs the program."""
    return bool(re.match(r"sudo(-rs)?: ", errors.strip().rpartition("\n")[2]))
