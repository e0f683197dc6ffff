"""The names, ids and sizes that the helper accepts."""

import re

from gpudesk.core.errors import Refusal
from gpudesk.core.user_ids import FIRST_PERSONAL_UID, RESERVED_UIDS

# No leading dot: hidden names are the helper's drafts.
PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@$-]{0,199}")
# To chown, the next number means "leave as it is".
LAST_ID = 2**32 - 2
MAX_QUOTA_GB = 1_000_000


def check_name(name: str) -> None:
    if not PLAIN_NAME.fullmatch(name):
        raise Refusal(
            f"{name[:60]!r} cannot be a folder's name.",
            'Use letters, digits, "_", "." and "-", and start with a letter or a digit.',
        )


def check_ids(*numbers: int) -> None:
    for number in numbers:
        if not FIRST_PERSONAL_UID <= number <= LAST_ID or number in RESERVED_UIDS:
            raise Refusal(
                f"The id {number} is not a person's or a team's: system accounts and groups get no folders.",
                "Use an account or a group from FreeIPA.",
            )


def check_quota(quota_gb: int | None) -> None:
    if quota_gb is not None and not 1 <= quota_gb <= MAX_QUOTA_GB:
        raise Refusal(f"{quota_gb} GB cannot be a quota.", f"Choose 1 to {MAX_QUOTA_GB:,} GB, or none.")
