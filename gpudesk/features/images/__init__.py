"""Container images for notebooks' kernels: their recipes, and building, importing and testing them."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"image": ".cli:app"},
)
