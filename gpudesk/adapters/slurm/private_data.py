"""What Slurm's PrivateData keeps from this process. Hidden jobs and usage give no error: they are just left out."""

import asyncio
import os
import pwd
import re
from collections.abc import Mapping

from gpudesk.adapters.slurm.command import NoAnswer, Slurm

KINDS = frozenset({"accounts", "jobs", "nodes", "partitions", "reservations", "usage", "users"})


async def hidden_from_me(slurm: Slurm, settings: Mapping[str, str]) -> frozenset[str]:
    """`settings` are Slurm's. With partitions go the nodes, as sinfo needs both."""
    private = KINDS & set(settings.get("PrivateData", "").split(","))
    if not private or await _is_operator(slurm, settings):
        return frozenset()
    return private | ({"nodes"} if "partitions" in private else set())


async def _is_operator(slurm: Slurm, settings: Mapping[str, str]) -> bool:
    """Asks the controller, which goes by its own machine's uids, and answers while slurmdbd is down."""
    uid = os.geteuid()
    if uid == 0 or settings.get("SlurmUser", "").endswith(f"({uid})"):
        return True
    if "slurmdbd" not in settings.get("AccountingStorageType", ""):
        return False
    try:
        name = (await asyncio.to_thread(pwd.getpwuid, uid)).pw_name
        known = await slurm.run("scontrol", "show", "assoc_mgr", "flags=users", f"users={name}")
    except KeyError:
        return False
    except NoAnswer as failure:
        # With private usage, that is the answer to someone whom the accounting does not know. 22.05's is empty.
        if "Invalid user id" in failure.detail or "Malformed RPC" in failure.detail:
            return False
        raise
    return bool(re.search(rf"^UserName=\S+\({uid}\) .*AdminLevel=(Operator|Administrator)", known, re.M))
