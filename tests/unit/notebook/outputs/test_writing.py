"""The server writes outputs into real files, which others change meanwhile."""

import asyncio
import json

import nbformat
import pytest
from tornado.web import HTTPError

from gpudesk_notebook.outputs.executions import Execution, Executions
from gpudesk_notebook.outputs.followers import Followers
from gpudesk_notebook.server.contents import ContentsManager
from gpudesk_notebook.server.output_writer import Writer
from support.notebook_files import notebook_of, sources_of, texts_of


class Folder:
    def __init__(self, path):
        self.path, self.executions = path, Executions()
        self.contents = ContentsManager(root_dir=str(path))
        self.writer = Writer(self.contents, self.executions, Followers(self.executions))

    def put(self, *sources, minor=5):
        (self.path / "work.ipynb").write_text(json.dumps(notebook_of(*sources, minor=minor)))

    def ran(self, cell, code, saved, index, order=0):
        origin = {"tab": "tab", "path": "work.ipynb", "index": index, "order": order, "earlier": None}
        origin |= {
            "sources": [] if saved is None else [saved],
            "isNew": not saved,
            "neighbours": ["cell0", "cell1"],
        }
        self.executions.add(execution := Execution.of(f"of-{cell}", cell, code, origin))
        execution.outputs.take("stream", {"name": "stdout", "text": f"from {cell}"}, 9)
        execution.is_done, execution.count = True, 1
        return execution

    def written(self, name="work.ipynb"):
        asyncio.run(self.writer.write_everything())
        notebook = json.loads((self.path / name).read_text())
        nbformat.validate(notebook)
        return list(zip(sources_of(notebook), texts_of(notebook), strict=True))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / ".jupyter"))
    return Folder(tmp_path)


@pytest.mark.parametrize("minor", [0, 5])
def test_unsaved_and_new_cells_are_written_once_and_in_their_places(folder, minor):
    folder.put("train()", "old", "train()", minor=minor)
    executions = [
        folder.ran("cell2", "train()", "train()", 2),
        folder.ran("cell1", "edited", "old", 1),
        folder.ran("second", "train()", None, 1, order=2),
        folder.ran("first", "new", None, 1, order=1),
    ]
    wanted = [
        ("train()", ""),
        ("new", "from first"),
        ("train()", "from second"),
        ("edited", "from cell1"),
        ("train()", "from cell2"),
    ]
    assert folder.written() == wanted
    for execution in executions:
        folder.executions.changed(execution)
    assert folder.written() == wanted


def test_the_first_cell_of_a_new_notebook_is_only_in_the_tab(folder):
    folder.put()
    folder.ran("placeholder", "typed", "", 0)
    for order in (1, 2, 3):
        folder.ran(f"new{order}", f"code {order}", None, 1, order)
    assert [source for source, _ in folder.written()] == ["typed", "code 1", "code 2", "code 3"]


def test_what_another_program_has_edited_stays(folder):
    folder.ran("cell0", "a", "a", 0)
    folder.ran("cell1", "my b", "b", 1)
    folder.ran("cell2", "c", "c", 2)
    folder.put("their a", "their b")
    assert folder.written() == [("their a", "from cell0"), ("their b", "")]
    assert folder.written("work-outputs-1.ipynb") == [("my b", "from cell1"), ("c", "from cell2")]


@pytest.mark.parametrize("content", ["<<<<<<< HEAD", "", None])
def test_a_file_that_is_damaged_or_gone_is_left_so(folder, content):
    file = folder.path / "work.ipynb"
    if content is not None:
        file.write_text(content)
    execution = folder.ran("cell0", "a", "a", 0)
    assert folder.written("work-outputs-1.ipynb") == [("a", "from cell0")]
    folder.executions.changed(execution)
    assert folder.written("work-outputs-1.ipynb") == [("a", "from cell0")]
    assert (file.read_text() if file.exists() else None) == content


def test_a_change_in_the_middle_of_the_write_is_not_overwritten(folder):
    folder.put("a")
    folder.ran("cell0", "a", "a", 0)
    meanwhile = [lambda: None, lambda: folder.put("a", "theirs")]
    folder.contents.register_pre_save_hook(lambda **_: meanwhile.pop()())
    assert folder.written() == [("a", "from cell0"), ("theirs", "")]


def test_of_two_saves_over_one_version_the_second_is_refused(folder):
    async def both():
        seen = (await folder.contents.get("work.ipynb", require_hash=True))["hash"]
        models = [{"type": "notebook", "content": notebook_of(text), "replaces": seen} for text in "12"]
        saves = (folder.contents.save(model, "work.ipynb") for model in models)
        return await asyncio.gather(*saves, return_exceptions=True)

    folder.put("0")
    answers = asyncio.run(both())
    (refused,) = (answer for answer in answers if isinstance(answer, HTTPError))
    assert refused.status_code == 409
    assert folder.written() == [("21"[answers.index(refused)], "")]


def test_a_tabs_save_settles_only_what_it_had_whole(folder):
    folder.put("a", "b", "c")
    whole, behind, deleted = (folder.ran(f"cell{n}", source, source, n) for n, source in enumerate("abc"))
    folder.executions.changed(behind)
    places = [{"cell": f"cell{n}", "index": n, "source": source} for n, source in enumerate("ab")]
    folder.executions.note_saved(
        "tab",
        [
            {"id": execution.id, "isDone": True, "version": 1, "place": place}
            for execution, place in zip((whole, behind, deleted), [*places, None], strict=True)
        ],
    )
    assert folder.written() == [("a", ""), ("b", "from cell1"), ("c", "")]


def test_another_tabs_save_does_not_settle_code_that_it_lacks(folder):
    folder.put("old")
    execution = folder.ran("cell0", "edited", "old", 0)
    place = {"cell": "cell0", "index": 0, "source": "old"}
    folder.executions.note_saved(
        "other", [{"id": execution.id, "isDone": True, "version": 1, "place": place}]
    )
    assert folder.written() == [("edited", "from cell0")]


def test_a_removed_cell_does_not_take_the_place_of_its_twin(folder):
    folder.put("train()")
    folder.ran("cell1", "train(9)", "train()", 1)
    assert folder.written() == [("train()", "")]


@pytest.mark.filterwarnings("ignore::nbformat.warnings.MissingIDFieldWarning")
def test_a_file_whose_ids_are_made_up_at_each_reading_is_matched_by_source(folder):
    (folder.path / "work.ipynb").write_text(
        json.dumps({**notebook_of("a", "b", minor=4), "nbformat_minor": 5})
    )
    execution = folder.ran("cell1", "edited", "b", 1)
    folder.written()
    folder.executions.changed(execution)
    assert folder.written() == [("a", ""), ("edited", "from cell1")]
    assert not folder.writer.elsewhere
