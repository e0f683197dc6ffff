"""Projects: a team's shared limits and folder."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.projects:routes",
)
