"""The panel's sections for a course's assignments and announcements."""

from html import escape

from gpudesk_notebook.status.assignments import Assignment, Assignments
from gpudesk_notebook.status.html_parts import button, hub_link, line, row

MOST_SHOWN, MOST_ANNOUNCEMENTS = 8, 3


def announcements(own: Assignments) -> str:
    return "".join(
        line(f"{one['course']}: {one['text']}") for one in own.announcements()[:MOST_ANNOUNCEMENTS]
    )


def assignments(own: Assignments) -> str:
    """What is still to do comes first, and then the latest."""
    to_do = [one for one in own.listed if _is_to_do(one)]
    others = [one for one in reversed(own.listed) if not _is_to_do(one)]
    shown = "".join(map(_assignment, [*to_do, *others][: max(MOST_SHOWN, len(to_do))]))
    return shown and shown + hub_link("services/gpudesk/assignments", "All, with receipts and feedback")


def _is_to_do(one: Assignment) -> bool:
    about = one.about
    return (
        bool(about["can_hand_in"] and not about["feedback"])
        if about["due"]
        else one.fetched != about["checksum"]
    )


def _assignment(one: Assignment) -> str:
    about, feedback = one.about, one.about["feedback"]
    target, title = f"{about['course']}/{about['name']}", about["title"]
    label = "Fetch" if not one.fetched else "Open" if one.fetched == about["checksum"] else "Fetch the update"
    buttons = button("fetch-assignment", label, target, title)
    if one.fetched and about["can_hand_in"]:
        buttons += " " + button("hand-in", "Hand in again" if about["receipts"] else "Hand in", target, title)
    due = f"Due {about['due'][:16].replace('T', ' ')}. " if about["due"] else ""
    return row(title, "graded" if feedback else about["state"]) + f"<p>{escape(due)}{buttons}</p>"
