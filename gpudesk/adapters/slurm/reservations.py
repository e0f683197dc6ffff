"""Reservations that keep other jobs off whole nodes: reading, making and ending them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm.command import Slurm

SHOW_RESERVATIONS = ["scontrol", "--oneliner", "show", "reservation"]


class Reservation(NamedTuple):
    nodes: frozenset[str]
    start: int
    end: int


class Booking(NamedTuple):
    """Any reservation, as Slurm lists it."""

    name: str
    nodes: str
    start: int
    end: int
    takes_whole_nodes: bool


def read_bookings(output: str) -> list[Booking]:
    """The earliest first."""
    pattern = r"^ReservationName=(.*?) StartTime=(\d+) EndTime=(\d+) .*?\bNodes=(\S*)(.*)"
    found = [
        Booking(name, nodes.replace("(null)", ""), int(start), int(end), "CoreIDs=" not in rest)
        for name, start, end, nodes, rest in re.findall(pattern, output, re.MULTILINE)
    ]
    return sorted(found, key=lambda booking: booking.start)


def read_reservations(output: str) -> list[Reservation]:
    """One that takes only some of a node's cores is left out: jobs may still fit beside it."""
    return [
        Reservation(frozenset(expand_nodes(booking.nodes)), booking.start, booking.end)
        for booking in read_bookings(output)
        if booking.nodes and booking.takes_whole_nodes
    ]


def expand_nodes(nodes: str) -> Iterator[str]:
    """`c[01-03,7],gpu` names c01, c02, c03, c7 and gpu."""
    for item in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", nodes):
        if not (match := re.fullmatch(r"([^\[]*)\[([^\]]*)\](.*)", item)):
            yield item
            continue
        for span in match[2].split(","):
            first, _, last = span.partition("-")
            for number in range(int(first), int(last or first) + 1):
                yield from expand_nodes(f"{match[1]}{number:0{len(first)}}{match[3]}")


async def names(slurm: Slurm) -> set[str]:
    return {booking.name for booking in await slurm.query(SHOW_RESERVATIONS, read_bookings)}


async def _create(slurm: Slurm, name: str, for_whom: str, wanted: Reservation, flags: str) -> None:
    await slurm.run(
        *("scontrol", "create", "reservation", f"ReservationName={name}", for_whom),
        f"Nodes={','.join(sorted(wanted.nodes))}",
        *(f"StartTime=uts{wanted.start}", f"EndTime=uts{wanted.end}", f"Flags={flags}"),
    )


async def create(slurm: Slurm, name: str, account: str, wanted: Reservation) -> None:
    """Of whole nodes, because Slurm takes all of a node's cores along with any of its GPUs.

    It draws the account's jobs in without their naming it, and lets those that it never started go afterwards.
    """
    await _create(slurm, name, f"Accounts={account}", wanted, "IGNORE_JOBS,MAGNETIC,NO_HOLD_JOBS_AFTER_END")


async def create_for_maintenance(slurm: Slurm, name: str, wanted: Reservation) -> None:
    """It may overlap others, and keeps their jobs out too. Jobs that run go on."""
    await _create(slurm, name, "Users=root", wanted, "MAINT,IGNORE_JOBS")


async def delete(slurm: Slurm, name: str) -> None:
    """Slurm keeps one that has jobs, so those go first."""
    await slurm.run("scancel", "--quiet", f"--reservation={name}")
    await delete_if_unused(slurm, name)


async def delete_if_unused(slurm: Slurm, name: str) -> None:
    """Fails while it has a job."""
    await slurm.run("scontrol", "delete", f"ReservationName={name}")
