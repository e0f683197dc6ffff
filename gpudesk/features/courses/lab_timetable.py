"""When a lab meets, and on which nodes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.reservations import Reservation
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Lab

LONGEST_NIGHT_HOURS = 12


def meetings(
    site: BaseSite, first_day: date, last_day: date, start: time, end: time
) -> Iterator[tuple[int, int]]:
    """Week by week on the site's clocks, so that a lab at 10:00 stays at 10:00 when they change."""
    if start.tzinfo or end.tzinfo:
        raise Refusal(f"A lab's times are those of {site.time_zone}.", "Give them without a zone.")
    if end == start:
        raise Refusal("The lab would end as it starts.", "Give two different times.")
    # An earlier end means the next morning, unless no lab could be that long.
    overnight = 24 + end.hour - start.hour + (end.minute - start.minute) / 60
    if end < start and site.courses and overnight > min(LONGEST_NIGHT_HOURS, site.courses.max_lab_hours):
        raise Refusal(
            f"The lab would end at {end:%H:%M}, before it starts at {start:%H:%M}.", "Check From and To."
        )
    for week in range((last_day - first_day).days // 7 + 1):
        day = first_day + timedelta(weeks=week)
        yield _moment(site, day, start), _moment(site, day + timedelta(days=end < start), end)


def _moment(site: BaseSite, day: date, clock: time) -> int:
    moment = datetime.combine(day, clock, site.zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Refusal(f"The clocks change at {clock:%H:%M} on {day}.", "Choose another time.")
    return int(moment.timestamp())


def check_weekly_hours(site: BaseSite, labs: Iterable[Lab], new: Sequence[Lab]) -> None:
    assert site.courses

    def week_of(lab: Lab) -> tuple[int, int]:
        return datetime.fromtimestamp(lab.start, site.zone).isocalendar()[:2]

    seconds: Counter[tuple[int, int]] = Counter()
    for lab in [*labs, *new]:
        seconds[week_of(lab)] += lab.end - lab.start
    for lab in new:
        if seconds[week_of(lab)] > site.courses.max_lab_hours * 3600:
            most, day = site.courses.max_lab_hours, local(site.zone, lab.start)[:10]
            cause = f"A course may book {most} hours a week, and the week of {day} would have more."
            raise NotAllowed(cause, "Book less, or ask the administrator.")


def places_on(site: BaseSite, profile_name: str) -> dict[str, int]:
    """How many notebooks of a profile each node of its partition holds."""
    profile = site.profiles[profile_name]
    return {name: places for name, places in site.places_for(profile).items() if places and profile.gpu}


def places_of(site: BaseSite, lab: Lab) -> int:
    room = places_on(site, lab.profile) if lab.profile in site.profiles else {}
    return sum(room.get(node, 0) for node in lab.nodes)


def clash(
    site: BaseSite, node: str, start: int, end: int, reservations: Iterable[Reservation], jobs: Iterable[Job]
) -> str:
    """Why a node cannot be had then. Best-effort jobs make way, so they are no reason."""
    for other in reservations:
        if node in other.nodes and other.start < end and start < other.end:
            return f"{node} is booked from {local(site.zone, other.start)} to {local(site.zone, other.end)}."
    ends = [job.end or end for job in jobs if job.node == node and not (job.has_ended or job.is_best_effort)]
    if max(ends, default=0) > start:
        return f"Jobs that are running on {node} may last until {local(site.zone, max(ends) + 59)}."
    return ""


def nodes_for(
    site: BaseSite, profile: str, places: int, start: int, clashes: dict[str, str]
) -> tuple[str, ...]:
    """The fewest nodes that hold the class."""
    room = places_on(site, profile)
    if places > sum(room.values()):
        raise Refusal(
            f"The cluster holds {sum(room.values())} such notebooks at once, and not {places}.",
            "Book fewer places, or a profile that shares its GPUs.",
        )
    chosen: list[str] = []
    for node in sorted((node for node in room if not clashes[node]), key=lambda node: -room[node]):
        chosen.append(node)
        if sum(room[name] for name in chosen) >= places:
            return tuple(chosen)
    reasons = " ".join(filter(None, clashes.values()))
    raise Refusal(
        f"The lab of {local(site.zone, start)} clashes. {reasons}", "Nothing was booked. Choose another time."
    )
