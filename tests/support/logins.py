"""Reads the hub's answer to a login."""

import html
import re

from gpudesk.adapters.freeipa.passwords import WrongLogin

NEW_PASSWORD = "a new & long passphrase"


def logged_in_as(reply):
    found = re.search(r'user: "(.*?)"', reply.text)
    return found and found[1]


def login_error(reply):
    return html.unescape(re.search(r'class="login_error">(.*?)</p>', reply.text)[1])


def assert_refused_without_a_hint(reply):
    message = login_error(reply)
    assert (reply.status_code, message, logged_in_as(reply)) == (403, str(WrongLogin()), None), message
