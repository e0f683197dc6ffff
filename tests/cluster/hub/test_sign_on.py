"""Single sign-on, FreeIPA's replicas, and the limit on wrong passwords."""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gpudesk_spawner.auth.login_throttle import FAILURES_PER_NAME
from gpudesk_trial.configuration import PROXY_PORT
from gpudesk_trial.layout import DOMAIN
from support.hub import new_session
from support.paths import CHECKOUT
from support.waiting import until

pytestmark = pytest.mark.long
PROVIDER_PORT = 9400
SECRET_FILE = "/etc/gpudesk/sso-secret"


@contextmanager
def oidc_provider(trial):
    """On the interface node's loopback. The browser reaches it through the hub's proxy."""
    secret = secrets.token_hex(16)
    program = (CHECKOUT / "tests/support/oidc_provider.mjs").read_text()
    unit = f"[Service]\nExecStart=node /opt/oidc/provider.mjs {trial.url} {PROVIDER_PORT} {secret}\n"
    config = Path("/etc/gpudesk/jupyterhub_config.py")
    route = f"c.Proxy.extra_routes = {{'/oidc/': 'http://127.0.0.1:{PROVIDER_PORT}'}}\n"
    with (
        trial.file("/opt/oidc/provider.mjs", program),
        trial.file("/etc/systemd/system/oidc.service", f"{unit}X_ListensOn=:{PROVIDER_PORT}\n"),
        trial.forwarded(trial.port, PROXY_PORT),
        trial.file(SECRET_FILE, secret, 0o600),
        trial.file(str(config), f"{trial.run('cat', str(config))}\n{route}"),
    ):
        trial.run("chown", "gpudesk-hub", SECRET_FILE)
        sso = {"issuer": f"{trial.url}/oidc", "client_id": "gpudesk", "name": "Campus ID"}
        try:
            with trial.site_setting(sso=sso):
                yield
        finally:
            trial.run("systemctl", "stop", "oidc")


def sign_on(visitor, name, path="/"):
    page = visitor.page
    visitor.open(path)
    page.get_by_role("link", name="Sign in with Campus ID").click()
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    page.wait_for_url("**/hub/**")
    return page


def test_single_sign_on_proves_the_name_and_freeipa_decides_the_rest(trial, hub, visit):
    person = trial.new_person("students")
    with oidc_provider(trial):
        early = visit()
        early.open("/")
        early.screenshot("single-sign-on")
        assert early.accessibility_violations() == []
        expect(early.page.get_by_label("Password:")).to_have_count(0)
        early.page.get_by_role("link", name="Sign in with Campus ID").click()
        expect(early.page.locator("body")).to_contain_text("no usable answer from Campus ID")
        trial.run("systemctl", "start", "oidc")
        until(lambda: hub.request("GET", "/oidc/.well-known/openid-configuration").ok)

        student = visit()
        assert sign_on(student, person.upper(), "/hub/rules").url.endswith("/hub/rules")
        model = hub.api("GET", f"users/{person}").json()
        assert (model["groups"], model["admin"]) == (["students"], False)
        student.open("/hub/spawn")
        student.launch("cpu")
        student.until_in_lab()

        for name, why in [
            ("student2@elsewhere.example", "no active account of that name"),
            ("svc-gpudesk", "no group that may use this cluster"),
        ]:
            expect(sign_on(visit(), name).locator("body")).to_contain_text(why)
        _, reply = hub.log_in("student2")
        assert (reply.status_code, "takes no passwords" in reply.text) == (403, True)
        assert hub.request("GET", "/hub/oauth_callback?code=x&state=y").status_code == 400


def test_a_replica_answers_when_the_first_servers_do_not(trial, hub):
    name = trial.new_person("students", in_slurm=False)
    servers = {"server": f"c1.{DOMAIN}", "replicas": [f"gone.{DOMAIN}", trial.site.freeipa.server]}
    with trial.site_setting(freeipa=servers):
        before = len(trial.log("hub"))
        assert hub.log_in(name, "wrong")[1].status_code == 403
        for _ in range(3):
            assert f'user: "{name}"' in hub.log_in(name)[1].text
        # Once for the logins and once for the look-ups, and then the server that answered is asked first.
        tried = re.findall(rf"FreeIPA on (c1|gone)\.{DOMAIN} does not answer", trial.log("hub")[before:])
        assert set(tried) == {"c1", "gone"}
        assert tried.count("c1") <= 2


def test_guessing_is_stopped_and_the_rest_of_the_class_gets_in(trial, hub):
    guessed = f"guessed-{secrets.token_hex(3)}"

    def attempt(name, password, path="/hub/login", address="192.0.2.7", claimed="198.51.100.1"):
        session = new_session()
        session.headers.update({"X-Forwarded-For": f"{claimed}, {address}", "X-Real-Ip": claimed})
        fields = {"username": name, "password": password, "old": password, "new": "n" * 12, "again": "n" * 12}
        return hub.submit_form(path, fields, session)[1]

    with ThreadPoolExecutor(5) as threads:
        replies = threads.map(
            lambda number: attempt(guessed, "wrong", claimed=f"198.51.100.{number}"),
            range(FAILURES_PER_NAME + 5),
        )
    assert sorted(reply.status_code for reply in replies) == [403] * FAILURES_PER_NAME + [429] * 5
    assert "too many wrong passwords for this user name" in attempt(guessed.upper(), "wrong").text
    assert attempt(guessed, "wrong", "/hub/change-password").status_code == 429
    assert attempt(guessed, "wrong", address="192.0.2.8").status_code == 403
    assert 'user: "student1"' in attempt("student1", trial.password("student1")).text
