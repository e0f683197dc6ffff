"""The questions that `gpudesk doctor` puts to MUNGE, Slurm and the launcher. Each raises NoAnswer."""

from gpudesk.adapters.slurm import command
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.launcher_client import LAUNCHER

SACCTMGR = ["sacctmgr", "--noheader", "--parsable2", "show"]


async def try_munge(slurm: Slurm) -> None:
    await slurm.run("unmunge", stdin=await slurm.run("munge", "--no-input"))


async def ping_controller(slurm: Slurm) -> None:
    """This gives up sooner than a query does."""
    answer = await slurm.run("scontrol", "ping")
    if "is UP" not in answer:
        raise command.NoAnswer(answer)


async def clusters_in_accounting(slurm: Slurm) -> list[str]:
    return (await slurm.run(*SACCTMGR, "cluster", "format=Cluster")).split()


async def admin_level(slurm: Slurm, account: str) -> str:
    """None, Operator or Administrator."""
    return (await slurm.run(*SACCTMGR, "user", account, "format=AdminLevel")).strip() or "None"


async def coordinated_by(slurm: Slurm, account: str) -> list[str]:
    return (
        (await slurm.run(*SACCTMGR, "user", account, "WithCoord", "format=Coordinators")).strip().split(",")
    )


async def try_sudo_rule(slurm: Slurm) -> None:
    """As an account that the launcher turns away, so this needs neither FreeIPA nor Slurm."""
    await slurm.run("sudo", "--non-interactive", "--user=nobody", LAUNCHER, stdin="{}")
