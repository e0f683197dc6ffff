"""Has a missing home made before its owner's first job."""

import asyncio
from http import HTTPStatus

from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.shared_folder import read_shared
from gpudesk.runtime.worker_client import ask_worker

LOOKUP_SECONDS = 5


async def ensure_home(site: BaseSite, accounts: UnixAccounts, user: str) -> None:
    """As the hub. What else may be wrong with the account or its home is for the launcher to say."""
    try:
        account = (await asyncio.wait_for(accounts.known([user]), LOOKUP_SECONDS)).get(user)
        if not account or not await read_shared(mounts.is_missing, account.pw_dir):
            return
    except (TimeoutError, Unavailable):
        return
    answer = await ask_worker(site, "make-home", {}, user)
    # A home whose quota could not be set is there all the same.
    if not await read_shared(mounts.is_missing, account.pw_dir):
        return
    if answer.status != HTTPStatus.OK:
        raise Refusal(
            f"Your home folder {account.pw_dir} does not exist, and could not be made.", answer.message
        )
    raise Refusal(
        f"Your home folder is on the file server, but the hub's machine does not see it as {account.pw_dir}.",
        f"Try again in a minute. If it lasts, ask the administrator to check that {site.storage.homes} is mounted.",
    )
