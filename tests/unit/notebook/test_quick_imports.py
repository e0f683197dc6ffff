"""The server's quick start must leave its extensions every library as it really is."""

import json
import os
import subprocess
import sys

import pytest

AFTER_THE_IMPORTS = """
import gc, json, os, sys, types
from gpudesk_notebook.server.quick_imports import import_jupyterlab, without_garbage_collection

found, before = {"started": []}, dict(os.environ)
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and found["started"].append(details[1]))
with without_garbage_collection():
    import_jupyterlab()
    import gpudesk_notebook.server.extension
found["is as before"] = gc.isenabled() and dict(os.environ) == before
found["has the parser"] = "rfc3987_syntax" in sys.modules

import jsonschema, jupyter_server_proxy, jupyterhub.log, jupyterhub.scopes, jupyterhub.utils, requests, sqlalchemy
import jupyterlab_server.listings_handler as listings
from jupyterhub import metrics, orm, roles
from jupyterhub.handlers import pages

found["are real"] = [
    jupyterhub.log.HealthCheckHandler is pages.HealthCheckHandler,
    jupyterhub.log.prometheus_log_method is metrics.prometheus_log_method,
    jupyterhub.utils.SQLAlchemyError is sqlalchemy.exc.SQLAlchemyError,
    (jupyterhub.scopes.orm, jupyterhub.scopes.roles, jupyterhub.scopes.sa) == (orm, roles, sqlalchemy),
    listings.requests is requests,
]
found["work"] = [
    sqlalchemy.create_engine("sqlite://").connect().scalar(sqlalchemy.text("select 6 * 7")),
    requests.Request("GET", "http://localhost", params={"a": "b c"}).prepare().url,
]
checker = jsonschema.Draft7Validator.FORMAT_CHECKER
found["formats"] = sorted(checker.checkers)
found["verdicts"] = [checker.conforms(text, "iri") for text in ("http://localhost/\\u00fc", "no iri")]
found["parser"] = type(sys.modules["rfc3987_syntax"]) is types.ModuleType
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """In a process of its own, on a machine that has Node."""
    node = tmp_path_factory.mktemp("bin") / "node"
    node.symlink_to("/bin/true")
    job = {"PATH": f"{node.parent}:{os.environ['PATH']}", "JUPYTERHUB_API_TOKEN": "token"}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", AFTER_THE_IMPORTS], env=os.environ | job)
    )


def test_neither_yarn_nor_the_slow_parser_is_paid_for(found):
    assert [command for command in found["started"] if command[0].endswith("node")] == []
    assert not found["has the parser"]


def test_the_process_is_left_as_it_was(found):
    assert found["is as before"]


def test_jupyterhub_sqlalchemy_and_requests_are_the_real_ones(found):
    assert found["are real"] == [True] * 5
    assert found["work"] == [42, "http://localhost/?a=b+c"]


def test_jsonschema_checks_every_format_that_it_does_otherwise(found):
    import jsonschema

    assert found["formats"] == sorted(jsonschema.Draft7Validator.FORMAT_CHECKER.checkers)
    assert found["verdicts"] == [True, False] and found["parser"]
