"""Runs checks side by side, each in a process of its own.

A process can take a service's account, and can be left behind when it hangs on NFS or SSSD. A thread cannot.
"""

import asyncio
import contextlib
import json
import os
import pwd
import signal
import time
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn

from gpudesk.core.deployment import account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import (
    Check,
    Evidence,
    Outcome,
    Verdict,
    failed,
    from_refusal,
    not_checked,
    summed_up,
)

CLEAN_UP_SECONDS = 10


class _Process(NamedTuple):
    check: Check
    pid: int
    pipe: "Connection[bytes, bytes]"
    deadline: float


def run_checks(
    checks: Sequence[Check], environments: Mapping[str, Mapping[str, str]] = {}
) -> Iterator[tuple[Check, Verdict]]:
    """Every check's verdict, in their order, as soon as it is known.

    `environments` are the services'. A check that runs as root gets the worker's.
    """
    verdicts: dict[str, Verdict] = {}
    waiting, running = list(checks), list[_Process]()
    try:
        for next_up in checks:
            while next_up.key not in verdicts:
                _collect(running, verdicts)
                for check in list(waiting):
                    needed = {need: _keys_of(need, checks) for need in check.needs}
                    earlier = [*needed.values(), [check.after] if check.after else []]
                    if any(key not in verdicts for keys in earlier for key in keys):
                        continue
                    waiting.remove(check)
                    if unmet := _unmet_need(needed, verdicts):
                        verdicts[check.key] = unmet
                    else:
                        evidence = {key: each.evidence for key, each in verdicts.items() if _passed(each)}
                        running.append(_start(check, evidence, environments.get(check.service or "worker")))
            yield next_up, verdicts[next_up.key]
    finally:
        # After Ctrl-C, the test job gets the time to cancel itself.
        for process in running:
            _signal(process, signal.SIGINT)
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        for process in running:
            process.pipe.poll(max(0, deadline - time.monotonic()))
            _kill(process)


def _keys_of(need: str, checks: Sequence[Check]) -> list[str]:
    return [check.key for check in checks if need in (check.name, check.key)]


def _passed(verdict: Verdict) -> bool:
    return verdict.status in ("ok", "warning")


def _unmet_need(needed: Mapping[str, list[str]], verdicts: Mapping[str, Verdict]) -> Verdict | None:
    """It names the link that is broken, however far up that is."""
    for keys in needed.values():
        if not any(_passed(verdicts[key]) for key in keys):
            first = verdicts[keys[0]]
            return not_checked(f"Mend {keys[0]} first." if first.status == "failed" else first.message)
    return None


def _collect(running: list[_Process], verdicts: dict[str, Verdict]) -> None:
    """Waits until one of them is done, or out of time."""
    if not running:
        return
    timeout = min(process.deadline for process in running) - time.monotonic()
    wait([process.pipe for process in running], max(0, timeout))
    for process in list(running):
        check = process.check
        if process.pipe.poll():
            try:
                verdicts[check.key] = Verdict(*json.loads(process.pipe.recv_bytes()))
            except (EOFError, OSError):
                verdicts[check.key] = failed("The check was killed before it had an answer.", check.mend)
        elif time.monotonic() >= process.deadline:
            verdicts[check.key] = failed(f"No answer within {check.seconds:g} s.", check.mend)
        else:
            continue
        running.remove(process)
        _kill(process)


def _start(check: Check, evidence: Evidence, environment: Mapping[str, str] | None) -> _Process:
    ours, theirs = Pipe(duplex=False)
    if not (pid := os.fork()):
        if environment is not None:
            os.environ.clear()
            os.environ.update(environment)
        _run_in_child(check, evidence, theirs)
    theirs.close()
    return _Process(check, pid, ours, time.monotonic() + check.seconds)


def _run_in_child(check: Check, evidence: Evidence, pipe: "Connection[bytes, bytes]") -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # One that cannot be killed must not hold the caller's pipes open.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        pipe.send_bytes(json.dumps(_run(check, evidence)).encode())
    finally:
        os._exit(0)


def _run(check: Check, evidence: Evidence) -> Verdict:
    try:
        if check.service:
            _switch_user(account_of(check.service))
        return verdict_of(check.run(evidence))
    except Refusal as refusal:
        # What Slurm or FreeIPA said, in place of the words that are meant for a student.
        if detail := getattr(refusal, "detail", ""):
            return failed(f"{' '.join(detail.split()).rstrip('.')}.", check.mend)
        return from_refusal(refusal)
    except Exception as error:
        return failed(f"The check broke off with {type(error).__name__}: {str(error)[:300]}", check.mend)


def verdict_of(outcome: Outcome) -> Verdict:
    async def listed(verdicts: AsyncIterator[Verdict]) -> list[Verdict]:
        return [verdict async for verdict in verdicts]

    if isinstance(outcome, Verdict):
        return outcome
    if isinstance(outcome, Coroutine):
        return asyncio.run(outcome)
    *problems, last = outcome if isinstance(outcome, Iterator) else asyncio.run(listed(outcome))
    return summed_up(problems, last)


def _switch_user(name: str) -> None:
    account = pwd.getpwnam(name)
    os.chdir("/")
    os.initgroups(name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def _signal(process: _Process, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _kill(process: _Process) -> None:
    """With whatever it has started. It is not waited for: one that hangs on a mount may never end."""
    _signal(process, signal.SIGKILL)
    process.pipe.close()
