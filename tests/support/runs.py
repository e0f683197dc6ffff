"""Runs on the trial, from a shell."""

from contextlib import contextmanager


def submitted(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def log_of(trial, user, job_id):
    """Read directly, which is quick enough to wait on."""
    return trial.attempt(
        "sh", "-c", f"cat $(ls -t /home/{user}/.gpudesk/runs/{job_id}-*.log | head -1)"
    ).stdout


@contextmanager
def changed(trial, command, there, back):
    trial.run(*command.split(), there)
    try:
        yield
    finally:
        trial.run(*command.split(), back)
