"""What cannot be saved or loaded is named, and costs nothing else."""

import json
import os
import shutil
import time

import pytest

from gpudesk_notebook.variables import store
from support.kernels import SAVE

FRESH = "NameError: name 'kept' is not defined"


def test_what_cannot_be_saved_is_listed_with_its_cell_and_says_so_when_used(notebook):
    cells = [
        "import threading\nkept = [1]; numbers = (n for n in kept)",
        "input = open('f', 'w'); holder = {'kept': kept, 'file': open('f')}; worker = threading.Thread()",
    ]
    assert notebook.kernel(*cells, SAVE)[-1]["lost"] == ["numbers", "input", "holder", "worker"]
    notice, kept, numbers, shadowed, _ = notebook.kernel("pass", "kept", "next(numbers)", "input()", SAVE)
    assert "Not kept: numbers (from cell [1]: it is or holds a generator)." in notice
    assert "Not kept: holder (from cell [2]: it is or holds an open file)." in notice
    assert kept == "[1]"
    assert "numbers was not kept" in numbers and "input was not kept" in shadowed
    notice, later, *_, anew = notebook.kernel("pass", "holder", "holder = 1", "del holder", "holder")
    assert "Not kept" not in notice and "holder was not kept" in later and "is not defined" in anew


@pytest.mark.parametrize(
    "fault",
    [
        "def __reduce__(self): return int, ('no number',)",
        "def __getstate__(self): return 1\n def __setstate__(self, _): int('no number')",
    ],
)
def test_what_cannot_be_rebuilt_costs_only_what_holds_it(notebook, fault):
    cell = f"class Bad:\n {fault}\nbad = Bad(); kept = [1]; both = [kept, {{1: bad}}]; f = (lambda x: lambda: x)(bad)"
    notebook.kernel(cell, SAVE)
    notice, kept = notebook.kernel("pass", "kept, Bad.__name__")
    assert [line.split()[2] for line in notice.splitlines()[1:]] == ["bad", "both", "f"]
    assert "no number" in notice and kept == "([1], 'Bad')"


def test_past_the_limit_the_largest_are_left_out_and_named(notebook):
    cell = "import numpy as np; huge = np.ones(2**20); part = huge[:1]; large = bytes(2**22); kept = np.ones(2**17)"
    assert sorted(notebook.kernel(cell, 6 * 2**20)[-1]["lost"]) == ["huge", "large", "part"]
    (file,) = notebook.states()
    assert file.stat().st_size < 3 * 2**20
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    notice, kept = notebook.kernel("pass", "len(kept)")
    assert "huge (from cell [1]: it has 8.0 MB, and there was room for 3.0 MB in all)" in notice
    assert kept == "131072"


def test_a_save_that_fails_leaves_the_earlier_state_and_no_draft(notebook):
    notebook.kernel("kept = 1", SAVE)
    assert "no room" in notebook.kernel("kept = 2", 0)[-1]["problem"]
    (file,) = notebook.states()
    notice, _, kept = notebook.kernel("pass", f"%gpudesk restore {file.stem}", "kept")
    assert "Further cells have run since" in notice and kept == "1"


@pytest.mark.parametrize("at", [10, 2**19, -100, None], ids=["pickle", "array", "summary", "cut off"])
def test_a_damaged_state_gives_a_fresh_kernel_once(notebook, at):
    notebook.kernel("import numpy as np; kept = np.ones(2**17)", SAVE)
    (file,) = notebook.states()
    content = bytearray(file.read_bytes())
    if at:
        content[at] ^= 1
    file.write_bytes(content if at else content[:-1000])
    assert "file is damaged" in (first := notebook.kernel("kept")[0]) and first.endswith(FRESH)
    assert notebook.kernel("kept") == [FRESH]


def test_a_state_that_kills_the_kernel_is_not_tried_again(notebook):
    notebook.kernel(
        "import os\nclass Fatal:\n def __reduce__(self): return os._exit, (1,)\nkept = Fatal()", SAVE
    )
    assert notebook.kernel("pass") is None
    assert "died while it loaded them" in notebook.kernel("pass")[0]
    assert notebook.kernel("kept") == [FRESH]


def test_after_a_change_of_a_module_or_the_image_the_user_is_asked(notebook):
    (notebook.home / "mine.py").write_text("rate = 1")
    notebook.kernel("import mine, os; kept = 1; os.environ['A'] = 'b'", SAVE)
    image = json.dumps({"path": "/data/images/base/2.sif"})
    assert "The image was none and is base/2.sif" in notebook.kernel("pass", GPUDESK_IMAGE=image)[0]
    (notebook.home / "mine.py").write_text("rate = 22")
    restore = f"%gpudesk restore {notebook.states()[0].stem}"
    notice, variable, _, values = notebook.kernel(
        "kept", "import os; os.getenv('A')", restore, "kept, mine.rate"
    )
    assert "mine has been changed" in notice and restore in notice and notice.endswith(FRESH)
    assert (variable, values) == ("", "(1, 22)")


def test_a_state_is_offered_to_a_moved_notebook_and_neither_to_a_copy_nor_to_a_new_one_of_its_name(notebook):
    notebook.kernel("kept = 1", SAVE)
    original, notebook.path = notebook.path, notebook.home / "moved.ipynb"
    shutil.copy(original, notebook.path)
    assert notebook.kernel("kept") == [FRESH]
    moved, notebook.path = notebook.path, original
    original.write_text(json.dumps({"cells": [{"id": "another"}]}))
    assert notebook.kernel("kept") == [FRESH]
    original.unlink()
    notebook.path = moved
    notice, _, kept = notebook.kernel("pass", f"%gpudesk restore {notebook.states()[0].stem}", "kept")
    assert f"They are those of {original}" in notice and kept == "1"


def test_a_kernel_that_ran_no_cell_leaves_the_state_and_no_cell_runs_twice(notebook):
    notebook.kernel("class A:\n def __init__(self): open('ran', 'a').write('x')\nkept = A()", SAVE)
    assert notebook.kernel(SAVE) == [{}]
    assert notebook.kernel("pass", "type(kept).__name__, open('ran').read()", SAVE)[1] == "('A', 'x')"
    assert len(notebook.states()) == 1


def test_the_old_state_counts_as_room_and_stays_if_the_new_one_lacks_something(notebook):
    notebook.kernel("big = bytes(10 * 2**20)", 25 * 2**20)
    assert notebook.kernel("pass", 15 * 2**20)[-1]["lost"] == []
    assert notebook.kernel("pass", 5 * 2**20)[-1]["lost"] == ["big"]
    assert sorted(file.suffix for file in notebook.states()) == [store.ASIDE, store.SAVED]


def test_loading_another_notebooks_state_leaves_it_to_that_one(notebook):
    notebook.kernel("kept = 1", SAVE)
    first, notebook.path = notebook.path, notebook.home / "second.ipynb"
    assert (
        notebook.kernel(f"%gpudesk restore {notebook.states()[0].stem}", "kept", "kept = 2", SAVE)[1] == "1"
    )
    notebook.path = first
    assert notebook.kernel("pass", "kept")[1] == "1"


def test_a_state_that_was_not_loaded_outlasts_the_kernel_that_passed_it_by(notebook):
    elsewhere = {"GPUDESK_IMAGE": json.dumps({"path": "/data/images/base/2.sif"})}
    notebook.kernel("kept = 1", SAVE)
    notebook.kernel("1 + 1", SAVE, **elsewhere)
    assert notebook.kernel("pass", "kept", SAVE)[1] == "1"
    waiting = notebook.states()[0].stem
    notebook.kernel("other = 2", SAVE, **elsewhere)
    assert (
        f"were never loaded. To load them, run: %gpudesk restore {waiting}"
        in notebook.kernel("pass", **elsewhere)[0]
    )


def test_a_cell_that_catches_the_interrupt_is_unfinished_too_and_the_next_does_not_begin(notebook):
    told_by_the_server = "kept = open('kernel0.ending', 'w').write('yes')"
    _, refused, _ = notebook.kernel(told_by_the_server, "kept = 0", SAVE)
    (notebook.home / "kernel0.ending").unlink()
    notice, kept = notebook.kernel("pass", "kept")
    assert "was not run" in refused and "Cell [1] was interrupted" in notice and kept == "3"


def test_a_modules_global_that_cannot_be_saved_is_named(notebook):
    (notebook.home / "mine.py").write_text("state = {'file': open('mine.py')}")
    assert notebook.kernel("import mine", SAVE)[-1]["lost"] == ["mine.state"]


def test_autoreload_goes_on(notebook):
    def edit(number):
        return f"open('mine.py', 'w').write('def f(): return {number}'); os.utime('mine.py', (2e9 + {number},) * 2)"

    start = [
        "import os",
        edit(1),
        "%load_ext autoreload",
        "%autoreload 2",
        "from mine import f",
        edit(2),
        "f()",
    ]
    assert notebook.kernel(*start, SAVE)[-2] == "2"
    assert notebook.kernel("pass", "f()", edit(3), "f()")[1::2] == ["2", "3"]


def test_unused_states_expire(notebook, monkeypatch):
    notebook.kernel("kept = 1", SAVE)
    monkeypatch.setitem(os.environ, "HOME", str(notebook.home))
    now = time.time()
    for days, left in ((store.KEEP_DAYS - 1, 1), (store.KEEP_DAYS + 1, 0)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        assert len(store.everything()) == len(notebook.states()) == left


def test_a_set_that_comes_back_in_another_order_is_named(notebook):
    notebook.kernel(
        "same = {1, 2}; words = set(range(100)); words -= set(range(100)) - {7, 8}; words |= {7}", SAVE
    )
    (notice,) = notebook.kernel("pass")
    assert "The set words lists its members in another order" in notice and "same" not in notice


def test_a_kernel_outlives_sigterm_only_at_the_servers_word_and_its_children_never(notebook):
    def told(word):
        return (
            f"from gpudesk_notebook.variables import session; session.current._file.set('sigterm', '{word}')"
        )

    terminate = "import signal; signal.raise_signal(signal.SIGTERM); print('alive')"
    child = (
        "import multiprocessing as m, time; p = m.get_context('fork').Process(target=time.sleep, args=[99])"
    )
    steps = [told("stay"), terminate, child, "p.start(); p.terminate(); p.join(); p.exitcode"]
    assert notebook.kernel(*steps)[1::2] == ["alive", "-15"]
    assert notebook.kernel(told("go"), terminate) is None
    assert notebook.kernel(told(""), terminate) is None


def test_a_parked_kernel_comes_back_after_an_edit_and_a_rename_and_runs_no_cell_without_its_variables(
    notebook,
):
    (module := notebook.home / "own.py").write_text("def value(): return 1")
    notebook.kernel("import own; kept = 1", SAVE, id="same")
    module.write_text("def value(): return 22")
    notebook.path = notebook.path.rename(notebook.home / "renamed.ipynb")
    back, _ = notebook.kernel("print(kept, own.value())", SAVE, id="same")
    assert back.startswith("Your variables are back") and back.endswith("new code counts from now on.\n1 22")
    (state,) = notebook.states()
    state.write_bytes(b"\0" + state.read_bytes()[1:])
    refused, again = notebook.kernel("print('ran')", "print('ran')", id="same")
    assert "This cell was not run" in refused and "ran" not in refused.split() and again == "ran"
