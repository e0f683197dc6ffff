import pytest

from support.kernels import notebooks


@pytest.fixture(scope="module")
def new_notebook():
    with notebooks() as new_notebook:
        yield new_notebook


@pytest.fixture
def notebook(new_notebook):
    return new_notebook()
