"""An instructor's notebook with nbgrader's cells, and students' answers to it."""

import json

ANSWER = "def double(x):\n    ### BEGIN SOLUTION\n    return x + x  # the secret\n    ### END SOLUTION"
HIDDEN = "### BEGIN HIDDEN TESTS\nassert double(-7) == -14\n### END HIDDEN TESTS"
RIGHT, HALF_RIGHT = "def double(x): return 2 * x", "def double(x): return abs(2 * x)"


def cell(name, source, kind="code", **marks):
    nbgrader = {
        "grade": False,
        "solution": False,
        "locked": False,
        "schema_version": 3,
        "grade_id": name,
    } | marks
    outputs = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return {"id": name, "cell_type": kind, "source": source, "metadata": {"nbgrader": nbgrader}, **outputs}


def source(*more, first_test="assert double(2) == 4"):
    cells = [
        cell("answer", ANSWER, solution=True),
        cell("shown", first_test, grade=True, points=1),
        cell("hidden", HIDDEN, grade=True, points=3),
        *more,
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}).encode()


def answered(handed_out, code, **changes):
    """`changes` are by a cell's id: its new fields, or None to delete it."""
    notebook, changes = json.loads(handed_out), {"answer": {"source": code}, **changes}
    notebook["cells"] = [
        one | change for one in notebook["cells"] if (change := changes.get(one["id"], {})) is not None
    ]
    return json.dumps(notebook).encode()
