"""Where Slurm's releases differ in what they do."""

from collections.abc import Mapping


def is_before_23_02(settings: Mapping[str, str]) -> bool:
    """Those hide cloud nodes that are off, and their AllowAccounts does not admit the accounts below one."""
    return settings.get("SLURM_VERSION", "23.02") < "23.02"
