"""More than their group's limits for one person, until a day."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    commands={"exception": ".cli:app"},
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.exceptions:routes",
)
