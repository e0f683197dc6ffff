"""The page that shows a team who is on which GPU, and how to reach them."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    duties=".duties:duties",
    links=".links:links",
    routes="gpudesk_portal.features.team:routes",
)
