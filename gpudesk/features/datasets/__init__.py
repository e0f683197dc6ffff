"""Data sets: folders that appear read-only at /data/NAME."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:DataSetSite",
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.datasets:routes",
    commands={"data": ".cli:app"},
)
