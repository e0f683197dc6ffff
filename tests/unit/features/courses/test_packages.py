"""A course's requirements.txt or environment.yml."""

import json
import subprocess
import sys

import pytest

from gpudesk.adapters.slurm.course_jobs import ORDER, RESULT, Order
from gpudesk.core.errors import Refusal
from gpudesk.features.courses.environment import read_packages
from gpudesk.features.environments.kernels import Environment

EXPORTED = """name: ml
channels: [defaults]
dependencies:
  - python=3.12
  - pip:
      - cowsay==6.1
variables: {SEED: 7}
prefix: /home/someone/envs/ml
"""


def test_both_kinds_of_file_are_told_apart():
    assert read_packages("numpy>=2  # name: x\n")["conda"] is None
    assert read_packages(EXPORTED) == {
        "requirements": "cowsay==6.1",
        "conda": {"channels": ["conda-forge"], "packages": ["python=3.12"], "variables": {"SEED": "7"}},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dependencies:\n  - a\n - b", "mistake in line 3"),
        ("name: only", '"dependencies" will not do'),
        ("dependencies: []\nvariables: {'a;b': c}", '"variables" will not do'),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(Refusal, match=cause):
        read_packages(text)


@pytest.mark.long
@pytest.mark.timeout(900)
def test_an_environment_is_built_from_conda_forge(tmp_path):
    (tmp_path / "environments").mkdir()
    built = Environment(tmp_path / "environments/first")
    details = read_packages(EXPORTED) | {"folder": str(built.folder), "keep": []}
    (tmp_path / ORDER).write_text(json.dumps(Order("environment", details, None, [])))
    subprocess.run([sys.executable, "-m", "gpudesk_notebook.course_job", tmp_path], check=True)
    assert json.loads((tmp_path / RESULT).read_text()) == {}
    program = "import cowsay, os, sys; print(sys.version[:4], os.environ['SEED'])"
    assert subprocess.check_output(built.activated(["python", "-c", program]), text=True) == "3.12 7\n"
