"""Root loses its way into closed folders, as on NFS, and mounts in a namespace of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

OWNER, OTHER = 70001, 70002
PROGRAM = f"""
import os, pathlib, sys
from gpudesk.features.cloud.covering import cover
print(cover(pathlib.Path(sys.argv[1]), {OWNER}))
os.seteuid(int(sys.argv[2]))
print(os.path.exists(sys.argv[1] + "/scan"))
"""


@pytest.mark.parametrize(("holder", "covered"), [(OWNER, "team/scans"), (OTHER, "team")])
def test_a_data_set_in_a_closed_folder_is_covered(holder, covered):
    with tempfile.TemporaryDirectory() as top:
        Path(top).chmod(0o755)
        Path(top, "team/scans").mkdir(parents=True)
        Path(top, "team/scans/scan").touch()
        Path(top, "team").chmod(0o700)
        os.chown(f"{top}/team", holder, holder)
        squashed = ["unshare", "--mount", "setpriv", "--bounding-set=-dac_override,-dac_read_search"]
        command = [*squashed, sys.executable, "-c", PROGRAM, f"{top}/team/scans", str(holder)]
        assert subprocess.check_output(command, text=True).split() == [f"{top}/{covered}", "False"]
