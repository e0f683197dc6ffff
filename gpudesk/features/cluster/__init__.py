"""The cluster as it stands, and what admins do to its nodes and jobs."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    links=".links:links",
    routes="gpudesk_portal.features.cluster:routes",
)
