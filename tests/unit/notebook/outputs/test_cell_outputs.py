"""What a cell shows of the kernel's messages, and what travels to a tab."""

import re

from hypothesis import given
from hypothesis import strategies as st

from gpudesk_notebook.outputs import cell_outputs, followers
from gpudesk_notebook.outputs.cell_outputs import CellOutputs
from gpudesk_notebook.outputs.connection import Replay
from support.notebook_files import text_of

PRINTS = st.lists(st.text("ab😀\n\r\b", max_size=12), max_size=12)


def show(outputs, text, name="stdout", widget=""):
    outputs.take("stream", {"name": name, "text": text}, len(text), widget)


def draw(outputs, text, size=100, display_id=None):
    content = {"data": {"text/plain": text}, "metadata": {}, "transient": {"display_id": display_id}}
    outputs.take("display_data", content, size)


def texts(outputs):
    return [text_of(output) for output in outputs.as_list()]


def as_a_terminal(text):
    lines, cursor = [[]], 0
    for character in text:
        if character == "\n":
            lines, cursor = [*lines, []], 0
        elif character == "\r":
            cursor = 0
        elif character != "\b":
            lines[-1][cursor : cursor + 1], cursor = character, cursor + 1
        elif cursor:
            del lines[-1][cursor := cursor - 1]
    return "\n".join(map("".join, lines))


@given(PRINTS)
def test_text_is_the_same_however_it_is_split(prints):
    outputs = CellOutputs()
    show(outputs, filler := "x\n" * (cell_outputs.PIECE_CHARACTERS // 2 - 5))
    for text in prints:
        show(outputs, text)
    assert "".join(texts(outputs)) == filler + as_a_terminal("".join(prints))


@given(
    st.lists(
        st.tuples(st.sampled_from(["stdout", "stderr", "figure", "clear"]), st.text("a\n\r", max_size=5))
    )
)
def test_the_changes_that_a_tab_gets_add_up_to_the_outputs(steps):
    outputs, shown = CellOutputs(), []
    for kind, text in steps:
        if kind == "clear":
            outputs.take("clear_output", {"wait": bool(text)}, 0)
        else:
            draw(outputs, text) if kind == "figure" else show(outputs, text, kind)
        wanted = outputs.as_list()
        changes, shown = followers.changes(shown, wanted), shown[: len(wanted)]
        for change in changes:
            index, output = change["index"], change["output"]
            if change["continues"]:
                output = {**output, "text": shown[index]["text"].rpartition("\n")[0] + "\n" + output["text"]}
            shown[index : index + 1] = [output]
        assert shown == wanted


def test_a_progress_bar_takes_no_room_and_only_its_line_travels():
    outputs = CellOutputs()
    show(outputs, "line\n" * 10_000)
    for step in range(20_000):
        before = outputs.as_list() if step == 19_999 else None
        show(outputs, f"\r{step:0200}")
    assert texts(outputs) == ["line\n" * 10_000 + f"{19_999:0200}"]
    assert [change["output"]["text"] for change in followers.changes(before, outputs.as_list())] == [
        f"{19_999:0200}"
    ]


def test_endless_text_keeps_its_beginning_and_end_and_counts_the_rest():
    outputs = CellOutputs()
    for block in range(100):
        show(outputs, "".join(f"{block * 1000 + line:099}\n" for line in range(1000)))
        assert sum(map(len, texts(outputs))) < 2_200_000
    beginning, gap, end = texts(outputs)
    assert beginning.startswith(f"{0:099}\n") and end.endswith(f"{99_999:099}\n")
    left_out = int(re.search(r"left out ([\d,]+) lines here", gap)[1].replace(",", ""))
    assert int(end[:99]) == beginning.count("\n") + left_out


def test_a_line_without_end_and_figures_without_end_are_bounded_too():
    line, figures = CellOutputs(), CellOutputs()
    for step in range(9000):
        show(line, "." * 500)
        draw(figures, str(step))
    assert sum(map(len, texts(line))) < 2_200_000
    assert len(texts(figures)) <= 8192 and (texts(figures)[0], texts(figures)[-1]) == ("0", "8999")


def test_one_very_large_figure_is_kept_and_clearing_starts_the_count_again():
    outputs = CellOutputs()
    draw(outputs, "film", size=2**27)
    assert (texts(outputs), outputs.is_cut) == (["film"], False)
    draw(outputs, "second film", size=2**27)
    assert "1 other outputs" in texts(outputs)[0] and texts(outputs)[1] == "second film"
    outputs.take("clear_output", {"wait": True}, 0)
    assert len(texts(outputs)) == 2
    show(outputs, "fresh")
    assert (texts(outputs), outputs.is_cut) == (["fresh"], False)


def test_a_display_is_updated_in_place_and_a_widget_clears_only_its_own():
    outputs = CellOutputs()
    draw(outputs, "old", display_id="table")
    show(outputs, "the cell's")
    show(outputs, "the widget's, which is longer", widget="box")
    outputs.take("clear_output", {"wait": False}, 0, "box")
    show(outputs, " own")
    assert outputs.update_display({"data": {"text/plain": "new"}, "transient": {"display_id": "table"}}, 9)
    assert texts(outputs) == ["new", "the cell's own"]


def test_what_waits_for_a_lost_client_is_bounded_and_ends_with_the_newest():
    replay = Replay()
    for number in range(40):
        replay.append(("iopub", [bytes([number]) * 2**20]))
    assert [frames[0][0] for _, frames in replay] == list(range(24, 40))
