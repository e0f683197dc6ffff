"""Answers FreeIPA's HTTP endpoints from memory, underneath the real client. It knows no one-time codes."""

import io
import json
import threading
from urllib.parse import parse_qsl

import requests
from requests.adapters import BaseAdapter

from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.adapters.freeipa.session import NO_PERMISSION
from support.fakes.faults import Down, Faulty, Refused, TimedOut
from support.fakes.freeipa_directory import POLICY, Directory, Error, stamp

NEVER = {"__datetime__": "20991231000000Z"}
PASSWORD_DAYS = 90


class Transport(BaseAdapter):
    """Takes the place of the network for one connection."""

    def answer(self, request, seconds):
        """The status, the headers and the body."""
        raise NotImplementedError

    def send(self, request, timeout, **_):
        response = requests.Response()
        response.status_code, headers, body = self.answer(request, timeout[1])
        response.headers.update(headers)
        response.request, response.url, response.raw = request, request.url, io.BytesIO(body)
        return response

    def close(self):
        pass

    def connection(self, settings, seconds, server):
        connection = Connection(settings, seconds, server)
        connection._session.mount("https://", self)
        return connection


class FakeFreeIpa(Faulty):
    """A `Connect`. A fault's pattern is sought in "SERVER ENDPOINT BODY", where a call's body is its JSON."""

    def __init__(self, clock):
        super().__init__(clock)
        self.directory, self.lock = Directory(clock), threading.RLock()
        self.trusted_people = {}
        """By name, {"password", "has_override"}. They are answered as FreeIPA's source has it."""

    def __call__(self, settings, seconds, server):
        return _Session(self).connection(settings, seconds, server)

    def call(self, method, *arguments, **options):
        """As FreeIPA's administrator."""
        with self.lock:
            return getattr(self.directory, method)(*arguments, **options) or {"result": True}

    def add_person(self, name, password, groups=()):
        self.call(
            "user_add", name, givenname=name, sn="Trial", userpassword=password, krbpasswordexpiration=NEVER
        )
        for group in groups:
            if group not in self.directory.groups:
                self.call("group_add", group)
            self.call("group_add_member", group, user=name)

    def check_password(self, spelling, password):
        """The user, or None, and why they may not log in."""
        name, now = spelling.lower().removesuffix("@cluster.test"), self.clock.time()
        users = (user for login, user in self.directory.users.items() if name in (login, *user.aliases))
        if not (user := next(users, None)) or user.is_disabled:
            return None, "invalid-password"
        if user.moment("krbprincipalexpiration") <= now:
            return None, "krbprincipal-expired"
        if (
            user.failures >= POLICY["krbpwdmaxfailure"]
            and now < user.failed_at + POLICY["krbpwdlockoutduration"]
        ):
            return None, "invalid-password"
        if password != user.password:
            user.failures, user.failed_at = user.failures + 1, now
            return None, "invalid-password"
        user.failures = 0
        return user, "password-expired" if user.moment("krbpasswordexpiration") <= now else ""


class _Session(Transport):
    def __init__(self, freeipa):
        self._freeipa, self._login, self._kind = freeipa, None, "user"

    def answer(self, request, seconds):
        _, _, server, *_, endpoint = request.url.split("/")

        def answer():
            with self._freeipa.lock:
                if endpoint == "json":
                    return self._json(json.loads(request.body))
                return getattr(self, f"_{endpoint}")(**dict(parse_qsl(request.body, keep_blank_values=True)))

        try:
            return self._freeipa.through_faults(f"{server} {endpoint} {request.body}", seconds, answer)
        except Down:
            raise requests.ConnectionError(f"{server}: Connection refused") from None
        except TimedOut:
            raise requests.ReadTimeout(f"{server}: Read timed out.") from None
        except Refused as refusal:
            if endpoint != "json":
                return 401, {"X-IPA-Rejection-Reason": "denied"}, b""
            return self._json(json.loads(request.body), str(refusal))

    def _login_password(self, user, password):
        if (trusted := self._freeipa.trusted_people.get(user)) and password == trusted["password"]:
            self._login, self._kind = trusted["has_override"] and user, "idoverrideuser"
            return 200, {}, b""
        found, why_not = self._freeipa.check_password(user, password)
        if why_not:
            return 401, {"X-IPA-Rejection-Reason": why_not}, b""
        self._login = found.entry["uid"][0]
        return 200, {}, b""

    def _change_password(self, user, old_password, new_password, otp=None):
        found, _ = self._freeipa.check_password(user, old_password)
        if not found or user != found.entry["uid"][0]:
            return 200, {"X-IPA-Pwchange-Result": "invalid-password"}, b""
        now, changed_at = self._freeipa.clock.time(), found.moment("krblastpwdchange")
        is_own = found.moment("krbpasswordexpiration") != changed_at
        if is_own and now < changed_at + POLICY["krbminpwdlife"] * 3600:
            why = "Too soon to change password"
        elif len(new_password) < POLICY["krbpwdminlength"]:
            why = "Password is too short"
        else:
            ends = stamp(now + PASSWORD_DAYS * 86400)
            self._freeipa.call("user_mod", user, userpassword=new_password, krbpasswordexpiration=ends)
            return 200, {"X-IPA-Pwchange-Result": "ok"}, b""
        policy_error = {"X-IPA-Pwchange-Policy-Error": f"Constraint violation: {why}"}
        return 200, {"X-IPA-Pwchange-Result": "policy-error", **policy_error}, b""

    def _json(self, request, refusal=""):
        if not self._login:
            return 401, {}, b""
        if request["method"] == "batch":
            result = {"results": [self._one(call, refusal) for call in request["params"][0]]}
        else:
            result = self._one(request, refusal)
        error = result.get("error") and {"message": result["error"], "code": result["error_code"]}
        return 200, {}, json.dumps({"result": None if error else result, "error": error}).encode()

    def _one(self, call, refusal):
        method, (arguments, options) = call["method"], call["params"]
        options.pop("version", None)
        try:
            if refusal:
                raise Error(NO_PERMISSION, refusal)
            if method == "whoami":
                return {"object": self._kind, "arguments": [self._login]}
            return self._freeipa.call(method, *arguments, **options) | {"error": None}
        except Error as error:
            return {"error": str(error), "error_code": error.code}
