"""What students get of an instructor's notebook, and what their answers score. The kernels are real."""

import json

import pytest
from jupyter_client.manager import AsyncKernelManager

from gpudesk.core.errors import Refusal
from gpudesk.features.courses import bundles
from gpudesk.features.courses.autograder import notebooks
from gpudesk.features.courses.autograder.release import release_of
from support.nbgrader_notebooks import HALF_RIGHT, HIDDEN, RIGHT, answered, cell, source

ESSAY = cell("essay", "Because.", "markdown", grade=True, solution=True, points=2)
SWALLOWING = """
import ast
class Drop(ast.NodeTransformer):
    visit_Assert = lambda self, node: ast.Pass()
get_ipython().ast_transformers.append(Drop())
"""


async def test_students_get_no_solution_and_a_prepared_notebook_keeps_its_scaffolding():
    release = await release_of(bundles.pack({"task.ipynb": source(ESSAY), "data.csv": b"1"}))
    text = bundles.unpack(release.files)["task.ipynb"].decode()
    assert (release.points, release.has_solutions) == (6, True)
    assert "def double(x)" in text
    assert not any(secret in text for secret in ("the secret", "-14", "Because"))
    assert await release_of(release.files) == release._replace(has_solutions=False)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.ipynb": source(cell("plain", HIDDEN))}, "nbgrader cannot use a.ipynb: Hidden test region"),
        ({"a.ipynb": source(cell("answer", "", solution=True) | {"id": "x"})}, "Duplicate grade id"),
        ({"model.py": b"# BEGIN SOLUTION"}, 'model.py has "BEGIN SOLUTION"'),
    ],
)
async def test_what_would_give_a_solution_away_or_cannot_be_graded_is_refused(files, cause):
    with pytest.raises(Refusal, match=cause):
        await release_of(bundles.pack(files))


def marked(**marks):
    return {"source": "", "metadata": {"nbgrader": cell("hidden", "", **marks)["metadata"]["nbgrader"]}}


@pytest.mark.parametrize(
    ("code", "changes", "points", "remark"),
    [
        (RIGHT, {"essay": {"source": "I think so."}}, [1, 3, None], ""),
        (HALF_RIGHT, {"hidden": marked(grade=True, points=99)}, [1, 0, 0], ""),
        (
            HALF_RIGHT,
            {"hidden": {"metadata": {"tags": ["skip-execution"], **marked()["metadata"]}}},
            [1, 0, 0],
            "",
        ),
        (RIGHT, {"hidden": None}, [1, 0, 0], "The cell hidden is missing"),
        (SWALLOWING, {}, [0, 0, 0], "makes a failing test pass"),
        ("import os; os._exit(0)", {}, [0, 0, 0], "kernel died"),
        (f"{RIGHT}\nimport time; time.sleep(999)", {}, [1, 3, 0], "interrupted after 3 s"),
    ],
)
def test_only_the_instructors_tests_give_points(tmp_path, code, changes, points, remark):
    (given,) = notebooks.sources_in({"task.ipynb": source(ESSAY)})
    handed_in = answered(given.for_students(), code, **changes)
    outcome = notebooks.grade(given, handed_in, AsyncKernelManager(), tmp_path, 3 if "sleep" in code else 60)
    assert [score.points for score in outcome.scores] == points
    assert remark in " ".join(outcome.remarks) if remark else not outcome.remarks
    assert notebooks.FAILING_TEST not in json.dumps(outcome.notebook)


@pytest.mark.parametrize(("handed_in", "remark"), [(None, "is missing"), (b"{", "cannot be read")])
def test_a_notebook_that_is_not_there_is_left_to_the_staff(tmp_path, handed_in, remark):
    (given,) = notebooks.sources_in({"task.ipynb": source()})
    scores, (said,), _ = notebooks.grade(given, handed_in, None, tmp_path, 1)
    assert [score.points for score in scores] == [0, 0]
    assert remark in said
