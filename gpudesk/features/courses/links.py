"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core import names
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    is_open = site.courses and (
        site.is_admin(groups)
        or set(site.courses.instructors) & set(groups)
        or any(user in course.staff for course in records.courses)
    )
    # After its last day too, when the grades come.
    is_student = site.courses and any(names.course_group(course.name) in groups for course in records.courses)
    return ({"courses": "Courses"} if is_open else {}) | (
        {"assignments": "Assignments"} if is_student else {}
    )
