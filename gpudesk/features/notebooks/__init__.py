"""A user's notebooks, seen from outside the hub: their status, and more time for one."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    actions=".actions:ACTIONS",
    commands={"": ".cli:app"},
)
