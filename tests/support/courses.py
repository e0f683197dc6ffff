"""A course, as its instructor drives it through the portal's forms."""

import csv
import html
import re
import secrets
from datetime import date, timedelta

from support.waiting import until

DONE = (303, "")
IN_THREE_WEEKS = str(date.today() + timedelta(weeks=3))
SETTINGS = {
    "title": "A course",
    "last_day": IN_THREE_WEEKS,
    "profiles": "rtx2080ti rtx2080ti-share",
    "gpu_hours": 4,
}
SQL = """
import sqlite3, sys
with sqlite3.connect("/var/lib/gpudesk/worker/gpudesk.sqlite", timeout=30) as database:
    print(*database.execute(sys.argv[1], sys.argv[2:]).fetchone() or ())
"""


def new_name(start="c"):
    return f"{start}{secrets.token_hex(3)}"


class Course:
    def __init__(self, hub, owner="instructor1", name=None, **settings):
        """With a name, one that exists."""
        self.hub, self.trial, self.owner, self.name = hub, hub.trial, owner, name or new_name()
        self.path, self.account = f"courses/{self.name}", f"gpudesk.course.{self.name}"
        if not name:
            assert hub.act(owner, "courses", "create-course", name=self.name, **SETTINGS | settings) == DONE

    def act(self, action, user=None, **fields):
        return self.hub.act(user or self.owner, self.path, action, **fields)

    def page(self):
        return html.unescape(self.hub.page(self.owner, self.path).text)

    def download(self, action, user=None):
        token = self.hub.token(user or self.owner)
        return self.hub.request("POST", f"/services/gpudesk/{self.path}", token, data={"action": action})

    def preview(self, roster, **fields):
        assert self.act("preview-roster", pasted=roster, **fields) == DONE
        return self.page()

    def confirm(self, **fields):
        assert (
            self.act(
                "confirm-roster", draft=re.search(r'name="draft" value="(\w+)"', self.page())[1], **fields
            )
            == DONE
        )

    def until_applied(self, seconds=120):
        until(lambda: 'data-busy="False"' in self.page(), seconds, every=0.5)

    def enrol(self, *logins):
        self.preview("\n".join(["login", *logins]))
        self.confirm()
        self.until_applied()

    def passwords(self):
        rows = csv.DictReader(self.download("passwords").content.decode("utf-8-sig").splitlines())
        return {row["Login"]: row["One-time password"] for row in rows}

    def stored_passwords(self):
        return int(self.trial.python(SQL, "SELECT count(password) FROM students WHERE course = ?", self.name))

    def end(self, days_ago=0):
        """Moves the end, as no test can wait for it."""
        moved = "UPDATE courses SET ends_at = unixepoch() - 1 - 86400 * ? WHERE name = ?"
        self.trial.python(SQL, moved, str(days_ago), self.name)
        self.until_applied()
