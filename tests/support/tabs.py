"""Several tabs of one browser."""

from support.hub import new_session


def copy_of(session):
    """Another tab, whose request leaves before the first tab's reply has set a cookie."""
    tab = new_session()
    tab.cookies.update(session.cookies)
    return tab
