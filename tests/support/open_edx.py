"""A course in Open edX that has the hub as its tool."""

import html
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.hub import new_session

# For a browser, another site than the hub's 127.0.0.1.
ADDRESS = "127.0.0.2"


@contextmanager
def running(folder):
    program = [sys.executable, "-P", Path(__file__).with_name("open_edx_server.py"), folder, ADDRESS]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def member(subject, email=None, role="student"):
    return {"external_id": subject, "roles": [role], "name": f"Person {subject}"} | (
        {"email": email} if email else {}
    )


class Tool:
    def __init__(self, url, hub_url, grades="programmatic"):
        self.url, self.hub_url = url, hub_url
        self.set(members=[], fault="")
        made, api = self._call("add_tool", hub=hub_url, grades=grades), f"{url}/api/lti_consumer/v1"
        self.id = made["id"]
        self.registration = {
            **{"name": "Open edX", "issuer": url, "client_id": made["client_id"], "deployment_ids": ["1"]},
            "login_url": f"{api}/launch/",
            "token_url": f"{api}/token/{made['passport']}",
            "keys_url": f"{api}/public_keysets/{made['passport']}",
        }

    def _call(self, step, **arguments):
        reply = new_session().post(f"{self.url}/test/{step}", json=arguments)
        reply.raise_for_status()
        return reply.json()

    def set(self, **state):
        self._call("set", **state)

    def grades(self):
        return self._call("grades", tool=self.id)

    def link(self, subject, role="student", link="homework", **person):
        return self._call("begin_launch", tool=self.id, link=link, user_id=subject, user_role=role, **person)

    def signed(self, session, subject, **how):
        """The state and the token that the platform has the browser post."""
        page = session.get(self.link(subject, **how)).text
        return {
            name: html.unescape(value)
            for name, value in re.findall(r'<input name="(\w+)" value="(.*?)"', page)
        }

    def post(self, session, fields):
        return session.post(f"{self.hub_url}/hub/lti/launch", data=fields)

    def launch(self, session, subject, **how):
        return self.post(session, self.signed(session, subject, **how))
