"""Saving and restoring a kernel's variables, against plain writes and reads of the same bytes. It needs no trial."""

import statistics

from support.kernels import SAVE, notebooks, python_with_pytorch

ROUNDS = 3
LARGE = "import numpy as np, torch; a = np.random.rand(2**27); t = torch.rand(2**28); a.sum(), t.sum();"
TOOLS = """
import os, time, resource
from gpudesk_notebook.variables import session, store
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
def forget(path):
    with open(path, "rb") as file: os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
def timed(work):
    before, start = peak(), time.perf_counter()
    work()
    print(time.perf_counter() - start, peak() - before)
"""
WRITE = """
def write():
    with open("plain", "wb") as file:
        file.write(a); file.write(t.numpy()); file.flush(); os.fsync(file.fileno())
timed(write)
"""
READ = """
def read():
    with open("plain", "rb") as file:
        for _ in range(2): file.readinto(kept.append(np.empty(2**30, "u1")) or kept[-1])
import numpy as np
kept = []; forget("plain"); timed(read)
"""
SAVING = f"timed(lambda: session.current.save({SAVE}))"
RESTORING = "state = store.everything()[0]; forget(state.file); timed(lambda: session.current.load(state.id))"
CELLS = "timed(lambda: [get_ipython().run_cell('x = 1', store_history=True) for _ in range(1000)])"


def measured(output):
    seconds, grown = output.split()[-2:]
    return float(seconds), int(grown)


def one_round(new_notebook, cell, plain=False):
    """The seconds and the growth of the peak memory for each step."""
    notebook = new_notebook()
    steps = notebook.kernel(cell, TOOLS, *[WRITE] * plain, SAVING)[2:]
    # So that the first cell does not load it already.
    notebook.path = notebook.home / "other.ipynb"
    steps += notebook.kernel(TOOLS, RESTORING)[1:]
    steps += notebook.kernel(TOOLS, READ)[1:] if plain else []
    for file in (*notebook.states(), *notebook.home.glob("plain")):
        file.unlink()
    return list(map(measured, steps))


def medians(rounds):
    return [tuple(map(statistics.median, zip(*step, strict=True))) for step in zip(*rounds, strict=True)]


with notebooks(python_with_pytorch(), imports=["torch"]) as new:
    write, save, restore, read = medians([one_round(new, LARGE, plain=True) for _ in range(ROUNDS)])
    for name, own, plain, needed in (("Saving", save, write, 0), ("Restoring", restore, read, 2**31)):
        print(
            f"{name} 2 GB: {own[0]:.2f} s against {plain[0]:.2f} s, {own[0] / plain[0]:.2f} times. "
            f"Extra memory: {(own[1] - needed) / 2**31:.1%}"
        )
    few, many = (
        medians(
            [
                one_round(new, f"rows = [dict(n=n, text=str(n)) for n in range({count})]")
                for _ in range(ROUNDS)
            ]
        )
        for count in (10**5, 10**6)
    )
    for name, less, more in zip(("Saving", "Restoring"), few, many, strict=True):
        print(f"{name} 10 times as many small objects: {more[0]:.2f} s, {more[0] / less[0]:.1f} times")
    names = "globals().update({f'v{n}': n for n in range(1000)})"
    without = "vars(get_ipython()).pop('run_cell_async');"
    _, _, joined, _, alone = new().kernel(TOOLS, names, CELLS, without, CELLS)
    print(f"A cell beside 1,000 variables: {measured(joined)[0] - measured(alone)[0]:.2f} ms more")
