import ast
from dataclasses import fields
from pathlib import Path

import pytest

import gpudesk.features
from gpudesk.app.features import FEATURES, NAMES
from gpudesk.core.feature import Feature

FOLDER = Path(gpudesk.features.__file__).parent


def test_every_feature_is_on_the_list():
    assert sorted(NAMES) == sorted(file.parent.name for file in FOLDER.glob("*/__init__.py"))


@pytest.mark.parametrize("feature", FEATURES, ids=NAMES)
def test_every_part_that_a_feature_names_exists(feature):
    named = [
        getattr(feature, field.name) for field in fields(Feature) if field.name not in ("package", "commands")
    ]
    assert None not in [feature.load(name) for name in [*filter(None, named), *feature.commands.values()]]


@pytest.mark.parametrize("name", NAMES)
def test_naming_a_feature_imports_none_of_its_parts(name):
    tree = ast.parse((FOLDER / name / "__init__.py").read_text())
    assert [node.module for node in tree.body if isinstance(node, ast.ImportFrom)] == ["gpudesk.core.feature"]
