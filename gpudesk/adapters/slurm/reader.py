"""Asks Slurm for its jobs and nodes."""

from collections.abc import Sequence
from typing import Protocol

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.jobs import Job, new_terminator, read_jobs, squeue_command
from gpudesk.adapters.slurm.nodes import SINFO, Node, read_nodes
from gpudesk.adapters.slurm.pyslurm_reader import PyslurmReader, require_pyslurm


class Reader(Protocol):
    """Both calls give a whole answer or raise NoAnswer."""

    async def jobs(self) -> Sequence[Job]: ...

    async def nodes(self) -> Sequence[Node]: ...


class CommandReader:
    def __init__(self, slurm: Slurm) -> None:
        self._slurm = slurm

    async def jobs(self) -> Sequence[Job]:
        terminator = new_terminator()
        return await self._slurm.query(
            squeue_command(terminator), lambda output: read_jobs(output, terminator)
        )

    async def nodes(self) -> Sequence[Node]:
        return await self._slurm.query(SINFO, read_nodes)


def reader_for(slurm: Slurm, name: str) -> Reader:
    if name == "pyslurm":
        require_pyslurm()
        return PyslurmReader()
    return CommandReader(slurm)
