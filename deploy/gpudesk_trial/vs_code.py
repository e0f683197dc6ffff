"""Gives the trial code-server, as the Ansible roles do."""

from gpudesk_trial import conda
from gpudesk_trial.layout import inside, write

PACKAGE = "code-server 4.114.*"
FOLDER = "/opt/code-server"
# conda-forge's own command takes whichever Node is first on the PATH.
COMMAND = f'#!/bin/sh\nexec {FOLDER}/bin/node {FOLDER}/share/code-server/out/node/entry.js "$@"\n'


def install() -> None:
    conda.install(FOLDER, PACKAGE)
    write(inside("/usr/local/bin/code-server"), COMMAND, 0o755)
