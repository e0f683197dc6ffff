"""Puts TensorBoard and visdom beside JupyterLab, as a site would."""

import shlex

from gpudesk.features.images.catalogue import BUNDLED
from gpudesk_trial import sources
from gpudesk_trial.layout import VENV
from gpudesk_trial.machines import run_once

PACKAGES = "tensorboard==2.22.0 visdom==0.2.4"
SCRIPTS = (BUNDLED / "visdom.sh").read_text()
MADE_FROM = f"{PACKAGES} {SCRIPTS}"


def install() -> None:
    # visdom's setup.py needs pkg_resources, which later setuptools lack.
    steps = f"""
        cd /tmp; echo 'setuptools<80' >build.txt
        {VENV}/bin/uv pip install --no-cache --python={VENV}/bin/python --compile-bytecode \\
            --constraint=/opt/gpudesk/constraints.txt --build-constraint=build.txt {PACKAGES}
        sh -c {shlex.quote(SCRIPTS)} visdom.sh {VENV}/lib/python3*/site-packages/visdom"""
    run_once("sh", "-ec", steps, online=sources.share_with_root())
