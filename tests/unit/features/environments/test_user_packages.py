import ast
import sys
from pathlib import Path

from gpudesk.features.environments import user_packages


def test_the_program_that_an_images_python_runs_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(user_packages.__file__).read_text())))
    imported = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == set()
