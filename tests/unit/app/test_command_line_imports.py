import subprocess
import sys

SCRIPT = """
import sys
from gpudesk.app.cli.main import command_line
command_line()
print(sorted({"sqlalchemy", "numpy", "jupyter_client"} & sys.modules.keys()))
"""


def test_only_the_commands_that_use_a_slow_library_import_it():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "[]\n"
