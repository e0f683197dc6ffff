"""A site gets the versions that the tests ran on."""

import re
import tomllib

from gpudesk_trial.image import PROXY_PACKAGE
from support.paths import CHECKOUT


def test_no_way_of_installing_takes_another_jupyterhub():
    required = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    tested = re.search(r"^jupyterhub==\S+", (CHECKOUT / "constraints.txt").read_text(), re.M)
    assert tested[0] in required


def test_the_manual_installs_into_a_sites_python_with_the_constraints():
    manual = "\n".join(page.read_text() for page in (CHECKOUT / "docs").rglob("*.md"))
    commands = re.findall(r"/usr/local/gpudesk/bin/pip install .*", manual)
    assert commands
    assert [command for command in commands if "--constraint constraints.txt" not in command] == []


def test_the_guide_and_the_roles_take_the_trials_proxy():
    for path in ("docs/administer/install.md", "deploy/ansible/roles/hub/tasks/main.yml"):
        newest = re.findall(r"(configurable-http-proxy@)(?:\d+ - )?([\d.]+)", (CHECKOUT / path).read_text())
        assert set(map("".join, newest)) == {PROXY_PACKAGE}
