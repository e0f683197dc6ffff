"""Made-up job histories, as sacct would print them."""

import random
from datetime import datetime
from typing import NamedTuple

from gpudesk.adapters.slurm import command

SIZE = "cpu=168,gres/gpu:a6000=3,gres/gpu:rtx2080ti=8,gres/gpu=11,gres/shard:rtx2080ti=32,gres/shard=32"


def gpus(count=1, model="rtx2080ti", kind="gpu"):
    return f"cpu=4,gres/{kind}:{model}={count},gres/{kind}={count},mem=24G,node=1"


class Row(NamedTuple):
    start: int | str
    end: int | str
    tres: str = gpus()
    user: str = "student1"
    account: str = "gpudesk-students"
    waited: int = 0
    id: int = 1
    suspended: str = "00:00:00"
    minutes: int = 480
    exit_code: int = 0
    name: str = "wrap"

    def line(self, separator):
        asked = (self.start if isinstance(self.start, int) else self.end) - self.waited
        cells = [self.id, self.user, 1000, self.account, self.tres, asked, asked, self.start, self.end]
        return separator.join(
            map(str, [*cells, self.suspended, self.minutes, f"{self.exit_code}:0", self.name])
        )


class Accounting:
    """Plays sacct and sacctmgr, for histories that no test can wait for."""

    def __init__(self, since, rows=()):
        self.since, self.rows, self.days_read, self.is_down = since, list(rows), 0, False
        self.size = SIZE

    def rows_between(self, start, end):
        return self.rows

    async def run(self, program, *arguments, **_):
        if self.is_down:
            raise command.NoAnswer(f"{program}: error: Problem talking to the database: Connection refused")
        if program == "sacctmgr":
            return f"{self.since}|Unknown|{self.size}\n"
        options = dict(argument[2:].partition("=")[::2] for argument in arguments)
        self.days_read += 1
        rows = self.rows_between(int(options["starttime"][3:]), int(options["endtime"][3:]))
        return "".join(
            f"{r.line(options['delimiter'])}\n" for r in rows if options.get("user", r.user) == r.user
        )


def working_day(midnight, count, people, zone):
    """The same jobs for the same day: most by daylight, fewer at weekends, and some past midnight."""
    chance = random.Random(midnight)
    is_weekend = datetime.fromtimestamp(midnight, zone).weekday() > 4
    for number in range(round(count * (0.3 if is_weekend else 1.28))):
        user, account = chance.choice(people)
        start = midnight + int(chance.triangular(6, 24, 11) * 3600) - 1
        if "faculty" in account:
            tres = chance.choice([gpus(1, "a6000"), gpus(2, "a6000"), gpus(2)])
        else:
            tres = gpus(kind="shard") if "course" in account else gpus()
        seconds = int(chance.uniform(0.3, 12 if "faculty" in account else 4) * 3600)
        was_idle = "faculty" not in account and chance.random() < 0.15
        yield Row(
            *(start, start + seconds, tres, user, account),
            waited=int(chance.expovariate(1 / 900) if chance.random() < 0.3 else chance.uniform(0, 4)),
            id=midnight // 86400 % 1000 * 10_000 + number,
            minutes=seconds // 60 + 90,
            exit_code=91 * was_idle,
            name="gpudesk-notebook" if was_idle else "wrap",
        )
