"""Batch runs that outlive the notebook, and applications."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    duties=".duties:duties",
    links=".links:links",
    routes="gpudesk_portal.features.runs:routes",
    commands={"": ".cli:app"},
)
