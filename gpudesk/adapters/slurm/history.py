"""What Slurm's accounting remembers: the runs of GPU jobs, and how many GPUs the cluster had."""

import asyncio
from collections.abc import Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm import command, exit_codes
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.gres import Gres, read_gres
from gpudesk.adapters.slurm.jobs import new_terminator, read_exit_code, read_minutes

# The name comes last, as it may hold line breaks.
FIELDS = (
    "JobIDRaw,User,UID,Account,AllocTRES,Submit,Eligible,Start,End,Suspended,TimelimitRaw,ExitCode,JobName"
)
SACCT_SECONDS = 120
SHOW_SIZES = [
    *("sacctmgr", "--noheader", "--parsable2", "show", "events"),
    *("Event=Cluster", "Start=2000-01-01", "format=TimeStart,TimeEnd,TRES"),
]


class Run(NamedTuple):
    """A job has one for each time that it started."""

    job_id: str
    user: str
    account: str
    gres: tuple[Gres, ...]
    start: int
    end: int | None
    waited: int
    suspended: int = 0
    given_back: int = 0
    """The seconds that an idle notebook had left when it ended itself."""


class Size(NamedTuple):
    start: int
    end: int | None
    gres: tuple[Gres, ...]


async def runs_between(slurm: Slurm, start: int, end: int, user: str | None = None) -> list[Run]:
    """Without steps, which would count a job's GPUs twice, and with the earlier runs of requeued jobs."""
    separator = new_terminator()
    arguments = [
        *("sacct", "--allocations", "--duplicates", "--noheader", "--parsable2", "--noconvert"),
        *(f"--user={user}" if user else "--allusers", f"--starttime=uts{start}", f"--endtime=uts{end}"),
        *(f"--delimiter={separator}", f"--format={FIELDS}"),
    ]
    output = await slurm.run(*arguments, seconds=SACCT_SECONDS)
    try:
        return await asyncio.to_thread(list, read_runs(output, separator))
    except ValueError as error:
        raise command.NoAnswer(f"cannot read the output of sacct: {error}") from None


def read_runs(output: str, separator: str) -> Iterator[Run]:
    for line in output.split("\n"):
        if separator not in line:
            continue
        job_id, user, uid, account, tres, submit, eligible, start, end, *rest = line.split(separator)
        suspended, limit, exit_code, name = rest
        # The rest is left out, so that jobs that differ in memory share one cached answer.
        gres = read_gres(",".join(item for item in tres.split(",") if item.startswith("gres/")))
        if not (gres and start.isdigit()):
            continue
        began, ended = int(start), int(end) if end.isdigit() else None
        was_idle = exit_codes.own_reason(name, read_exit_code(exit_code)[0]) in (
            exit_codes.IDLE,
            exit_codes.IDLE_WHILE_OTHERS_WAIT,
        )
        yield Run(
            job_id,
            user or uid,
            account,
            gres,
            began,
            ended,
            waited=max(0, began - int(eligible if eligible.isdigit() else submit)),
            suspended=(read_minutes(suspended) or 0) * 60 + int(suspended[-2:]),
            given_back=max(0, began + int(limit) * 60 - ended)
            if was_idle and ended and limit.isdigit()
            else 0,
        )


async def sizes(slurm: Slurm) -> list[Size]:
    """Oldest first. Slurm notes a new one whenever the cluster's resources change."""
    return await slurm.query(SHOW_SIZES, read_sizes)


def read_sizes(output: str) -> list[Size]:
    rows = (line.split("|") for line in output.splitlines())
    found = [
        Size(int(start), int(end) if end.isdigit() else None, read_gres(tres)) for start, end, tres in rows
    ]
    return sorted(found, key=lambda size: size.start)
