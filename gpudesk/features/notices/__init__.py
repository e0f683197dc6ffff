"""Maintenance windows and announcements, which show on every page and in JupyterLab."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.notices:routes",
)
