"""Notebook files, and what they hold."""


def notebook_of(*sources, minor=5):
    cells = [
        {"cell_type": "code", "source": source, "metadata": {}, "outputs": [], "execution_count": None}
        | ({"id": f"cell{number}"} if minor >= 5 else {})
        for number, source in enumerate(sources)
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": minor}


def sources_of(notebook):
    return ["".join(cell["source"]) for cell in notebook["cells"]]


def texts_of(notebook):
    """Each cell's outputs as one text."""
    return ["".join(map(text_of, cell.get("outputs", []))) for cell in notebook["cells"]]


def text_of(output):
    return "".join(
        output.get("text")
        or output.get("data", {}).get("text/plain")
        or f"{output['ename']}: {output['evalue']}"
    )
