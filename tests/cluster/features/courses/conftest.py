import pytest

from support.courses import Course


@pytest.fixture
def courses(hub):
    """Makes courses, and ends them afterwards, so that no other test meets their cards or their labs."""
    made = []

    def course(*arguments, **settings):
        made.append(Course(hub, *arguments, **settings))
        return made[-1]

    yield course
    hub.stop_all()
    for each in made:
        each.end(days_ago=31)
