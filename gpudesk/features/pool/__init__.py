"""Lends GPUs over a PCIe fabric to servers whose data may not leave them."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:PoolSite",
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    checks=".checks:checks",
    links=".links:links",
    routes="gpudesk_portal.features.pool:routes",
    commands={"pool": ".cli:app"},
    before_resume=".actions:refuse_while_lent",
)
