"""Who has used the cluster, and what it costs."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:UsageSite",
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    links=".links:links",
    routes="gpudesk_portal.features.usage:routes",
    commands={"": ".cli:app"},
)
