"""Home folders with their quotas, and the storage helper on a file server."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    commands={"storage": ".cli:app"},
)
