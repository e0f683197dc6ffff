"""Plays kernels, each a fork with a real IPython and gpudesk's extension. It runs in any Python, as they do.

Each line of its input is one kernel's steps, and it answers each with one line.
"""

import contextlib
import io
import json
import os
import sys

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


def play(steps, environment):
    os.environ.update(environment)
    os.chdir(os.environ["HOME"])
    sys.path.insert(0, "")
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.extension_manager.load_extension("gpudesk_notebook")
    shell._showtraceback = lambda kind, error, _: print(f"{kind.__name__}: {error}")
    shell.displayhook.write_output_prompt = lambda: None
    from gpudesk_notebook.variables import session

    for step in steps:
        if isinstance(step, int):
            yield json.loads(session.answer("save", step))
        else:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                shell.run_cell(step, store_history=True)
            yield printed.getvalue().strip()


answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for name in sys.argv[1:]:
    __import__(name)
for line in sys.stdin:
    if not (child := os.fork()):
        print(json.dumps(list(play(*json.loads(line)))), file=answers, flush=True)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        print("null", file=answers, flush=True)
