"""What Slurm's accounting remembers: the runs of GPU jobs, and how many GPUs the cluster had."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm import exit_codes, sacct, tag
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.gres import Gres, read_gres

RUN_COLUMNS = (
    "JobIDRaw,User,UID,Account,AllocTRES,Submit,Eligible,Start,End,Suspended,TimelimitRaw,ExitCode,JobName"
)
SACCT_SECONDS = 120
IDLE_REASONS = (exit_codes.IDLE, exit_codes.IDLE_WHILE_OTHERS_WAIT)
KINDS = {tag.ON_DEMAND_NAME: "on demand", tag.JOB_NAME: "notebook", tag.RUN_NAME: "run"}
SHOW_SIZES = [
    *("sacctmgr", "--noheader", "--parsable2", "show", "events"),
    *("Event=Cluster", "Start=2000-01-01", "format=TimeStart,TimeEnd,TRES"),
]


class Allocation(NamedTuple):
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
    kind: str = ""


class ClusterSize(NamedTuple):
    start: int
    end: int | None
    gres: tuple[Gres, ...]


class PastJob(NamedTuple):
    """What it takes to replay a job."""

    partition: str
    eligible: int
    seconds: int
    gpus: int
    minutes: int | None
    uid: int
    end: int | None


async def runs_between(slurm: Slurm, start: int, end: int, user: str | None = None) -> list[Allocation]:
    whose = f"--user={user}" if user else "--allusers"
    query = sacct.Query(RUN_COLUMNS, whose, f"--starttime=uts{start}", f"--endtime=uts{end}")
    return await slurm.query(query.command, lambda output: list(_runs(query.read(output))), SACCT_SECONDS)


async def runs_under(slurm: Slurm, accounts: Iterable[str], since: int) -> list[sacct.Row]:
    """With those that wait or run."""
    columns = "JobIDRaw,User,Account,State,AllocTRES,Start,End,ElapsedRaw,Suspended,TimelimitRaw"
    query = sacct.Query(columns, "--allusers", f"--accounts={','.join(accounts)}", f"--starttime=uts{since}")
    return await slurm.query(query.command, lambda output: list(query.read(output)), SACCT_SECONDS)


def _runs(rows: Iterable[sacct.Row]) -> Iterator[Allocation]:
    for row in rows:
        if not row.gres or row.start is None:
            continue
        was_idle = exit_codes.own_reason(row.name, row.exit_status[0]) in IDLE_REASONS
        left = row.start + row.minutes * 60 - row.end if was_idle and row.end and row.minutes else 0
        yield Allocation(
            *(row.job_id, row.user or str(row.uid), row.account, row.gres, row.start, row.end),
            waited=max(0, row.start - (row.eligible or row.submit or row.start)),
            suspended=row.suspended_seconds,
            given_back=max(0, left),
            kind=_kind_of(row),
        )


def _kind_of(row: sacct.Row) -> str:
    kind = next((kind for name, kind in KINDS.items() if row.name.startswith(name)), "batch job")
    return kind if row.gpus else f"{kind}, share"


async def past_jobs(slurm: Slurm, days: int) -> list[PastJob]:
    """Leaves out jobs that never started or held no whole GPU."""
    columns = "Partition,Eligible,ElapsedRaw,TimelimitRaw,AllocTRES,UID,End"
    query = sacct.Query(columns, "--allusers", f"--starttime=now-{days}days")
    return [
        PastJob(row.partition, row.eligible, row.seconds, row.gpus, row.minutes, row.uid, row.end)
        for row in await slurm.query(query.command, lambda output: list(query.read(output)), SACCT_SECONDS)
        if row.gpus and row.eligible is not None and row.seconds
    ]


async def recent_users(slurm: Slurm, days: int) -> set[str]:
    query = sacct.Query("User", "--allusers", f"--starttime=now-{days}days")
    return await slurm.query(
        query.command, lambda output: {row.user for row in query.read(output)}, SACCT_SECONDS
    )


async def sizes(slurm: Slurm) -> list[ClusterSize]:
    """Oldest first. Slurm notes a new one whenever the cluster's resources change."""
    return await slurm.query(SHOW_SIZES, read_sizes)


def read_sizes(output: str) -> list[ClusterSize]:
    rows = (line.split("|") for line in output.splitlines())
    found = [
        ClusterSize(int(start), int(end) if end.isdigit() else None, read_gres(tres))
        for start, end, tres in rows
    ]
    return sorted(found, key=lambda size: size.start)
