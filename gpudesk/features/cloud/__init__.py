"""Cloud nodes for jobs that wait, within a budget. `training` makes the policies that pick those jobs."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".settings:CloudSite",
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    checks=".checks:checks",
    service_files=".suspend_program:files",
    links=".links:links",
    routes="gpudesk_portal.features.cloud:routes",
    commands={"burst": ".cli:app"},
    pay_extension=".actions:paid_extension",
)
