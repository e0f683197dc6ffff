"""People's messages, by page and by mail, and the audit trail."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    links=".links:links",
    routes="gpudesk_portal.features.messages:routes",
)
