"""The help desk: what needs an administrator, why someone's notebook failed, and who has left."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    tables=".tables",
    actions=".actions:ACTIONS",
    links=".links:links",
    routes="gpudesk_portal.features.people:routes",
)
