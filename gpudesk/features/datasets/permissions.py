"""Who may register a data set, and for whom."""

from collections.abc import Collection

from gpudesk.core import names
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def groups_to_share_with(
    site: BaseSite, user: str, groups: Collection[str], records: Records
) -> dict[str, str]:
    """Titles by group. Empty for someone who may register no data set."""
    if not (site.is_admin(groups) or (site.courses and set(site.courses.instructors) & set(groups))):
        return {}
    courses = [course for course in records.courses if course.is_open and user in course.staff]
    return {
        **{names.course_group(course.name): f"Course: {course.title}" for course in courses},
        **{names.project_group(p.name): f"Project: {p.title}" for p in records.projects_of(groups)},
        **{group: group for group in site.groups},
    }
