"""What makes a fresh hub for each test affordable. Only compiled code is carried from one test to the next."""

import threading
from functools import cache, partial
from unittest import mock

import jinja2
from jupyterhub import orm
from jupyterhub.utils import hash_token

from gpudesk.core.database import engines

_compile, _sqlite, _session_factory = (
    jinja2.Environment.compile,
    engines.sqlite,
    cache(orm.new_session_factory),
)
_compiled_templates = {}


def _compile_once(environment, source, name=None, filename=None):
    key = (threading.current_thread().name, environment.is_async, source, name)
    if key not in _compiled_templates:
        _compiled_templates[key] = _compile(environment, source, name, filename)
    return _compiled_templates[key]


@cache
def _engine_of(service, path):
    """It keeps its compiled statements, and no connection."""
    return _sqlite(path)


def patches():
    return [
        mock.patch.object(jinja2.Environment, "compile", _compile_once),
        mock.patch.object(engines, "sqlite", lambda path: _engine_of(threading.current_thread().name, path)),
        mock.patch.object(orm, "new_session_factory", _session_factory),
        mock.patch.object(orm.Hashed, "rounds", 1),
        mock.patch("jupyterhub.oauth.provider.hash_token", partial(hash_token, rounds=1)),
        mock.patch("gpudesk.adapters.slurm.watcher.SHORTEST_GAP", 0),
        # It would keep each test's services in memory for good.
        mock.patch("gc.freeze", lambda: None),
    ]
