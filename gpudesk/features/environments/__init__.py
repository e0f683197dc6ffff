"""A user's own packages, and their venvs and conda environments as kernels."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"kernel": ".cli:kernel", "packages": ".cli:packages"},
)
