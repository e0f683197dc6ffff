"""Courses: rosters, accounts for students, labs, assignments and hand-ins."""

from gpudesk.core.feature import Feature

FEATURE = Feature(
    __name__,
    settings=".lti.settings:PlatformSite",
    tables=".tables",
    actions=".actions:ACTIONS",
    duties=".duties:duties",
    records=".store:add_records",
    links=".links:links",
    routes="gpudesk_portal.features.courses:routes",
    commands={"roster": ".roster_cli:app", "course": ".cli:app", "assignment": ".assignments.cli:app"},
)
