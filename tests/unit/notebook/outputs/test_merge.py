"""The JupyterLab extension's merge of a tab with its file, run by Node."""

import json
import subprocess
from pathlib import Path

import playwright
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.paths import CHECKOUT

PROGRAM = f"""
import {{ createInterface }} from "node:readline";
import {{ merge }} from "{CHECKOUT}/extensions/lab/src/merge.ts";
let count = 0;
for await (const line of createInterface({{ input: process.stdin }}))
  console.log(JSON.stringify(merge(JSON.parse(line), () => `made${{count++}}`)));
"""
BASE = "abcde"
CHANGES = st.lists(
    st.tuples(st.sampled_from(["edit", "add", "delete", "move"]), *[st.integers(0, 9)] * 2), max_size=5
)


@pytest.fixture(scope="module")
def merge():
    command = [
        Path(playwright.__file__).parent / "driver/node",
        "--no-warnings",
        "--input-type=module",
        "-e",
        PROGRAM,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def merge(base, mine, theirs, ran=None):
            versions = {"base": base, "mine": mine, "theirs": theirs, "ran": ran or {}, "executed": []}
            print(json.dumps(versions), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield merge


def cell(id, source=None, **more):
    return {"id": id, "cell_type": "code", "source": source or id, "metadata": {}, "outputs": [], **more}


def without_ids(cells):
    return [{key: value for key, value in each.items() if key != "id"} for each in cells]


def sources(cells):
    return [each["source"] for each in cells]


def changed(changes, who):
    cells = list(map(cell, BASE))
    for number, (kind, first, second) in enumerate(changes):
        if kind == "add" or not cells:
            cells.insert(first, cell(f"{who}{number}"))
        elif kind == "edit":
            cells[first % len(cells)]["source"] = f"{who}{number}"
        else:
            taken = cells.pop(first % len(cells))
            cells[second:second] = [taken] * (kind == "move")
    return cells


@given(CHANGES, CHANGES, st.booleans())
def test_no_edit_is_lost_or_doubled(merge, my_changes, their_changes, has_ids):
    base, mine, theirs = changed([], ""), changed(my_changes, "my"), changed(their_changes, "their")
    merged = merge(base, mine, theirs if has_ids else without_ids(theirs))
    my, their = set(sources(mine)), set(sources(theirs))
    assert sorted(sources(merged["cells"])) == sorted((my & their) | ((my | their) - set(BASE)))
    assert len({each["id"] for each in merged["cells"]}) == len(merged["cells"])
    # The other tab then takes this over as it is.
    assert sources(merge(theirs, theirs, merged["cells"])["cells"]) == sources(merged["cells"])


@given(CHANGES, st.booleans())
def test_a_change_on_one_side_is_taken_as_it_is(merge, changes, has_ids):
    base, other = changed([], ""), changed(changes, "other")
    on_disk = (lambda cells: cells) if has_ids else without_ids
    assert merge(base, other, on_disk(base))["cells"] == other
    assert sources(merge(base, base, on_disk(other))["cells"]) == sources(other)


@pytest.mark.parametrize("on_disk", [list, without_ids])
def test_code_that_the_server_has_written_for_the_tab_is_no_conflict(merge, on_disk):
    mine = [cell("a", "typed later"), cell("b", "new, typed later")]
    theirs = [cell("a", "ran", outputs=["out"]), cell("b", "new"), cell("c", "new, deleted later")]
    merged = merge(
        [cell("a")], mine, on_disk(theirs), {"a": ["ran"], "b": ["new"], "c": ["new, deleted later"]}
    )
    assert merged["conflicts"] == 0
    assert merged["cells"] == [cell("a", "typed later", outputs=["out"]), mine[1]]


def test_outputs_come_with_their_trust_and_metadata_is_joined_by_key(merge):
    base = cell("a", metadata={"trusted": True, "old": 1})
    mine = cell("a", metadata={"trusted": True, "old": 1, "tags": ["mine"]})
    theirs = cell("a", metadata={"trusted": False, "scrolled": True}, outputs=["<script>"])
    (merged,) = merge([base], [mine], [theirs])["cells"]
    assert merged == {**theirs, "metadata": {"trusted": False, "scrolled": True, "tags": ["mine"]}}


def test_a_cell_that_has_become_text_has_no_outputs(merge):
    text = {"id": "a", "cell_type": "markdown", "source": "a", "metadata": {}}
    code = cell("a", outputs=["out"])
    assert (
        merge([cell("a")], [code], [text])["cells"] == merge([cell("a")], [text], [code])["cells"] == [text]
    )


def test_a_file_with_new_ids_and_a_cell_that_the_server_has_added_doubles_nothing(merge):
    mine = [cell("a", "edited"), cell("new")]
    theirs = [cell("other", "a"), cell("new")]
    assert merge([cell("a")], mine, theirs)["cells"] == mine


def test_the_empty_cell_of_a_new_notebook_stays_when_the_server_adds_the_next(merge):
    empty = {**cell("empty"), "source": ""}
    assert merge([empty], [empty, cell("new")], [cell("new")])["cells"] == [empty, cell("new")]
