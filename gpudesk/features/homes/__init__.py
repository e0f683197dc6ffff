"""Home folders with their quotas."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    duties=".duties:duties",
)
