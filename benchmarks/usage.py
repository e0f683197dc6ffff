"""A year of jobs against a quarter of it: time, memory, and the cost of a view. It needs no trial.

The jobs are made up, and a stand-in prints them as sacct does, so slurmdbd's own time is not in the figures.
"""

import asyncio
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import typer
from sqlalchemy import create_engine

from gpudesk.adapters.slurm import command
from gpudesk.app.site import load_site
from gpudesk.core import database
from gpudesk.core.periods import DAY, Period, day_of, start_of
from gpudesk.features.usage.report import EVERYONE, Scope
from gpudesk.features.usage.rollup import roll_up
from gpudesk.features.usage.stored_report import stored_report
from support.usage import Accounting, working_day

SITE = load_site("salzburg")
ACCOUNTS = ["gpudesk-students"] * 3 + ["gpudesk.course.ml", "gpudesk-faculty"]


class Generated(Accounting):
    def __init__(self, since: int, jobs_a_day: int, users: int) -> None:
        super().__init__(since)
        self.jobs_a_day, self.seconds = jobs_a_day, 0.0
        self.people = [(f"user{number}", ACCOUNTS[number % len(ACCOUNTS)]) for number in range(users)]

    def rows_between(self, start, end):
        midnights = [start_of(day_of(start, SITE.zone) - DAY, SITE.zone), start]
        rows = (row for at in midnights for row in working_day(at, self.jobs_a_day, self.people, SITE.zone))
        return [row for row in rows if row.end > start and self.since <= row.start < time.time()]

    async def run(self, *arguments, **options):
        began = time.process_time()
        output = await super().run(*arguments, **options)
        self.seconds += time.process_time() - began
        return output


def measure(days: int, jobs_a_day: int, users: int) -> dict[str, float]:
    """CPU seconds, and the peak memory of a process that does nothing else."""
    today = day_of(time.time(), SITE.zone)
    period = Period(today - days * DAY, today)
    slurm = Generated(start_of(period.first, SITE.zone), jobs_a_day, users)
    command.run = slurm.run
    found = {}

    def timed(name, work):
        began, slurm.seconds = time.process_time(), 0
        result = work()
        found[name] = time.process_time() - began - slurm.seconds
        return result

    with tempfile.TemporaryDirectory() as folder:
        engine = create_engine(f"sqlite:///{folder}/gpudesk.sqlite")
        database.migrate(engine)
        timed("first", lambda: asyncio.run(roll_up(SITE, command.Slurm(), engine)))
        timed("later", lambda: asyncio.run(roll_up(SITE, command.Slurm(), engine)))
        with engine.connect() as connection:
            found["jobs"] = timed("view", lambda: stored_report(connection, SITE, period, EVERYONE))["jobs"]
            timed("own", lambda: stored_report(connection, SITE, period, Scope(user="user1")))
    return found | {"mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def main(jobs: int = 500_000, users: int = 500) -> None:
    # Four quarters run beside the year, so that a busy machine slows both alike.
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        year, *quarters = pool.map(measure, [364, 91, 91, 91, 91], [round(jobs / 364)] * 5, [users] * 5)
    quarter = {key: statistics.mean(each[key] for each in quarters) for key in year}
    print(
        f"The year has {year['jobs']:,} jobs of {users} users. Its first reading took {year['first']:.0f} s of CPU."
    )
    for label, key in [("Jobs", "jobs"), ("Time of the first reading", "first"), ("Peak memory", "mb")]:
        print(f"{label}, year / quarter: {year[key] / quarter[key]:.2f}")
    for label, key in [
        ("A later round", "later"),
        ("The year's view of all", "view"),
        ("Of one user", "own"),
    ]:
        print(f"{label} / the first reading: {year[key] / year['first']:.4f}")


if __name__ == "__main__":
    typer.run(main)
