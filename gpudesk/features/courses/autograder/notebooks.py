"""nbgrader's steps, on notebooks in memory. Its commands would use files that a submission can replace."""

import contextlib
import copy
import sqlite3
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbgrader import preprocessors as steps
from nbgrader import utils
from nbgrader.api import Gradebook
from nbgrader.nbgraderformat import MetadataValidator

from gpudesk.core.errors import Refusal
from gpudesk.features.courses import bundles

Notebook = Any
FAILING_TEST = "assert not 'this has to fail'"


class Score(NamedTuple):
    notebook: str
    cell: str
    points: float | None
    """None where a person has to decide."""
    most: float


class Outcome(NamedTuple):
    scores: list[Score]
    remarks: list[str]
    """Why somebody should look before the points count."""
    notebook: Notebook = None


def _read(content: bytes) -> Notebook:
    return nbformat.reads(content.decode("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]


def _through(notebook: Notebook, *kinds: Any, **resources: Any) -> Notebook:
    for kind in kinds:
        notebook, _ = kind().preprocess(notebook, resources)
    return notebook


def _has_points(cell: Any) -> bool:
    return bool(utils.is_grade(cell) or utils.is_task(cell))


def _id_of(cell: Any) -> Any:
    marks = cell.metadata.get("nbgrader")
    return str(marks.get("grade_id")) if isinstance(marks, dict) and marks.get("grade_id") else None


class Source:
    """An instructor's notebook with nbgrader's cells. It may be one that nbgrader has prepared for students."""

    def __init__(self, path: str, notebook: Notebook) -> None:
        self.path = path
        notebook = MetadataValidator().upgrade_notebook_metadata(notebook)
        MetadataValidator().validate_nb(notebook)
        if any("AUTOTEST" in cell.source for cell in notebook.cells if utils.is_grade(cell)):
            raise ValueError("gpudesk does not fill AUTOTEST in, so run `nbgrader instantiate_tests` first")
        answers = [cell for cell in notebook.cells if utils.is_solution(cell)]
        self.has_solutions = any(
            c.metadata.nbgrader.get("checksum") != utils.compute_checksum(c) for c in answers
        )
        clear = [steps.ClearSolutions] * self.has_solutions
        self.with_tests = _through(
            notebook, steps.LockCells, *clear, steps.ClearOutput, steps.ComputeChecksums
        )
        # The state of widgets holds outputs too.
        self.with_tests.metadata.pop("widgets", None)
        spec = notebook.metadata.get("kernelspec", {})
        self.kernel, self.language = spec.get("name", "python3"), spec.get("language", "python")
        self.graded = {_id_of(cell): cell for cell in self.with_tests.cells if _has_points(cell)}

    @property
    def points(self) -> float:
        return sum(float(cell.metadata.nbgrader["points"]) for cell in self.graded.values())

    def for_students(self) -> bytes:
        hidden = (steps.ClearHiddenTests, steps.ClearMarkScheme, steps.ComputeChecksums)
        notebook = _through(copy.deepcopy(self.with_tests), *hidden)
        return str(nbformat.writes(notebook)).encode()  # type: ignore[no-untyped-call]


def sources_in(files: bundles.Files) -> list[Source]:
    found = []
    for path, content in sorted(files.items()):
        if path.endswith(".ipynb") and b'"nbgrader"' in content:
            try:
                notebook = _read(content)
                if any(_has_points(cell) or utils.is_solution(cell) for cell in notebook.cells):
                    found.append(Source(path, notebook))
            except Exception as error:  # nbgrader raises every kind.
                raise unusable(path, error) from None
    return found


def unusable(path: str, error: Exception) -> Refusal:
    said = " ".join(str(getattr(error, "message", error)).split())[:300].rstrip(".")
    return Refusal(f"nbgrader cannot use {path}: {said}.", "Mend that, and upload it again.")


def grade(source: Source, handed_in: bytes | None, kernel: Any, private: Path, cell_seconds: int) -> Outcome:
    def zero(name: str) -> Score:
        return Score(source.path, name, 0, float(source.graded[name].metadata.nbgrader["points"]))

    if handed_in is None:
        return Outcome(
            list(map(zero, source.graded)), [f"{source.path} is missing. It may have another name."]
        )
    try:
        notebook = _with_the_tests(source, _read(handed_in), private)
    except Exception:  # A submission can be anything.
        return Outcome(list(map(zero, source.graded)), [f"{source.path} cannot be read as a notebook."])
    ran, remarks = _execute(notebook, kernel, cell_seconds, is_python=source.language == "python")
    cells, scores = {_id_of(cell): cell for cell in notebook.cells}, []
    for name, original in source.graded.items():
        is_test = not (utils.is_solution(original) or utils.is_task(original))
        if utils.is_task(original):
            scores.append(zero(name)._replace(points=None))
        elif name not in cells or (is_test and name not in ran):
            scores.append(zero(name))
            remarks += [f"The cell {name} is missing from {source.path}."] * (name not in cells)
        else:
            try:
                scores.append(zero(name)._replace(points=utils.determine_grade(cells[name])[0]))
            except (ValueError, KeyError):
                scores.append(zero(name)._replace(points=None))
                remarks.append(f"The value of the test {name} is not one of the points that it has.")
    return Outcome(scores, remarks, _through(notebook, steps.LimitOutput))


def _with_the_tests(source: Source, notebook: Notebook, private: Path) -> Notebook:
    originals = {_id_of(cell): cell.metadata for cell in source.with_tests.cells if _id_of(cell)}
    for cell in notebook.cells:
        # A tag could have a test skipped, and other marks could turn it into an answer.
        cell.metadata = copy.deepcopy(originals.get(_id_of(cell), nbformat.NotebookNode()))  # type: ignore[no-untyped-call]
    file = Path(tempfile.mkdtemp(dir=private), "gradebook.sqlite")
    # For a database without any table, nbgrader would take a second to run Alembic.
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE begun (nothing_yet)")
    place = {"db_url": f"sqlite:///{file}", "assignment": "assignment", "notebook": "notebook"}
    with Gradebook(place["db_url"]) as gradebook:
        gradebook.add_assignment(place["assignment"])
    _through(copy.deepcopy(source.with_tests), steps.SaveCells, nbgrader=place)
    sanitizing = (steps.ClearOutput, steps.DeduplicateIds, steps.OverwriteKernelspec, steps.OverwriteCells)
    return _through(notebook, *sanitizing, nbgrader=place)


def _execute(
    notebook: Notebook, kernel: Any, cell_seconds: int, is_python: bool
) -> tuple[set[str], list[str]]:
    """Returns the cells that ran to their end. Before each test goes one that has to fail."""
    own, checks, ran, remarks = notebook.cells, set(), set(), []
    notebook.cells = []
    for cell in own:
        if is_python and utils.is_grade(cell) and not utils.is_solution(cell):
            notebook.cells.append(check := nbformat.v4.new_code_cell(FAILING_TEST))  # type: ignore[no-untyped-call]
            checks.add(id(check))
        notebook.cells.append(cell)

    class Execute(steps.Execute):
        def on_cell_executed(self, **given: Any) -> None:
            super().on_cell_executed(**given)
            cell, reply = given["cell"], given["execute_reply"]["content"]
            if id(cell) in checks and not utils.has_failed(cell):
                raise Refusal("It makes a failing test pass,", "so the tests from there on have no points.")
            if reply.get("ename") == "CellTimeoutError":
                remarks.append(f"A cell was interrupted after {cell_seconds} s.")
            ran.add(_id_of(cell))

    # On a busy node, a cell's output may come long after its end.
    execute = Execute(
        timeout=cell_seconds, startup_timeout=120, iopub_timeout=20, shutdown_kernel="immediate"
    )
    try:
        execute.preprocess(notebook, {}, km=kernel)
    except Refusal as refusal:
        remarks.append(str(refusal))
    except TimeoutError:
        remarks.append("It ran out of time, in a cell that could not be interrupted.")
    except Exception:  # nbclient has several ways to say so.
        remarks.append("Its kernel died, perhaps for lack of memory.")
    finally:
        with contextlib.suppress(Exception):
            execute._cleanup_kernel()
    notebook.cells = own
    return ran, list(dict.fromkeys(remarks))
