"""An assignment, as the staff's forms and the students' notebooks reach it."""

import base64
import html
import json
from datetime import date, timedelta

from gpudesk.features.courses import bundles
from support.courses import DONE

DEADLINE = f"{date.today() + timedelta(days=7)}T23:59"


def notebook(*sources, outputs=()):
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": list(outputs)}
    cells = [{**cell, "id": f"cell{number}", "source": source} for number, source in enumerate(sources)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}).encode()


def encoded(files):
    return base64.b64encode(bundles.pack(files)).decode()


class Assignment:
    def __init__(self, course, name="sheet-1", uploads=None, **settings):
        self.course, self.hub, self.name, self.path = course, course.hub, name, f"{course.path}/{name}"
        self.settings = {"title": "Sheet 1", "deadline": DEADLINE} | settings
        uploads = uploads or [("task.ipynb", notebook("answer = ..."))]
        assert course.act("create-assignment", assignment=name, uploads=uploads, **self.settings) == DONE

    def act(self, action, student="", user=None, **fields):
        """On the assignment's page, or on that of a student's work."""
        path = f"{self.path}/{student}" if action == "grade" else self.path
        return self.hub.act(user or self.course.owner, path, action, student=student or None, **fields)

    def page(self, below=""):
        return html.unescape(self.hub.page(self.course.owner, self.path + below).text)

    def ask(self, user, action, token=None, **fields):
        fields = {"course": self.course.name, "assignment": self.name, **fields}
        path = f"/services/gpudesk/api/{action}"
        return self.hub.request("POST", path, token or self.hub.token(user), json=fields).json()

    def hand_in(self, user, content=b"42", token=None):
        return self.ask(user, "hand-in", token, files=encoded({"answer.txt": content}))

    def fetch(self, user):
        return bundles.unpack(base64.b64decode(self.ask(user, "fetch-assignment")["result"]))

    def as_seen_by(self, user):
        listed = self.ask(user, "list-assignments")["result"]["assignments"]
        return next(
            (one for one in listed if (one["course"], one["name"]) == (self.course.name, self.name)), None
        )
