"""Calls to Slurm's controller, made with the caller's own rights."""

from gpudesk.adapters.slurm import command
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.errors import Refusal


async def set_time_limit(slurm: Slurm, job_id: str, minutes: int) -> None:
    try:
        await slurm.run("scontrol", "update", f"JobId={job_id}", f"TimeLimit={minutes}")
    except command.NoAnswer as failure:
        raise Refusal(
            f"Slurm did not change the time limit ({failure.detail}).", "Show this to the administrator."
        ) from None


async def cancel_waiting(slurm: Slurm, job_id: str) -> None:
    """A job that has started since its owner last looked is left alone."""
    await slurm.run("scancel", "--state=PENDING", "--", job_id)


async def end_of(slurm: Slurm, job_id: str) -> tuple[int | None, bool]:
    """When a running job ends, and whether that is because it has been picked for preemption."""
    output = await slurm.run("squeue", "--noheader", f"--jobs={job_id}", "--Format=EndTime:|,PreemptTime:")
    end, _, preempted_at = output.strip().partition("|")
    return int(end) if end.isdigit() else None, preempted_at.isdigit()


async def cancel(slurm: Slurm, job_id: str) -> None:
    await slurm.run("scancel", "--quiet", "--", job_id)


async def set_qos(slurm: Slurm, job_id: str, qos: str) -> None:
    await slurm.run("scontrol", "update", f"JobId={job_id}", f"QOS={qos}")


async def requeue_behind(slurm: Slurm, job_id: str, other_id: str) -> bool:
    """Put a running job back, to wait for another's end. One that Slurm cannot requeue is cancelled: False."""
    try:
        await slurm.run("scontrol", "requeue", job_id)
    except command.NoAnswer as failure:
        if "disabled" not in failure.detail and "batch jobs" not in failure.detail:
            raise
        await cancel(slurm, job_id)
        return False
    await slurm.run("scontrol", "update", f"JobId={job_id}", f"Dependency=afterany:{other_id}")
    return True


async def drain(slurm: Slurm, node: str, reason: str) -> None:
    # scontrol takes one pair of quotes off, so the reason's own stay.
    await slurm.run("scontrol", "update", f"NodeName={node}", "State=DRAIN", f'Reason="{reason}"')


async def resume(slurm: Slurm, node: str) -> None:
    await slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME")


async def undrain(slurm: Slurm, node: str) -> None:
    """Unlike `resume`, this leaves a node down if it is."""
    await slurm.run("scontrol", "update", f"NodeName={node}", "State=UNDRAIN")


async def configuration(slurm: Slurm) -> dict[str, str]:
    lines = (line.partition("=") for line in (await slurm.run("scontrol", "show", "config")).splitlines())
    return {name.strip(): value.strip() for name, _, value in lines}
