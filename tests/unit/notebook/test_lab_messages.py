"""The server and the JupyterLab extension each describe their messages, and must agree."""

import re
from typing import is_typeddict

import pytest

from gpudesk_notebook.tabs import messages
from support.paths import CHECKOUT

TYPESCRIPT = (CHECKOUT / "extensions/lab/src/messages.ts").read_text()


@pytest.mark.parametrize("kind", list(filter(is_typeddict, vars(messages).values())))
def test_both_sides_know_the_same_fields(kind):
    body = re.search(rf"^export interface {kind.__name__} {{(.*?)^}}", TYPESCRIPT, re.M | re.S)[1]
    assert re.findall(r"^  (\w+)\??:", body, re.M) == list(kind.__annotations__)
