"""More GPUs for a while, with an approver's consent."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.grants:routes",
)
