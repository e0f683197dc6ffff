"""The list of features. Menus, commands and checks come in this order."""

from importlib import import_module

from gpudesk.core.feature import Feature

NAMES = (
    "notebooks",
    "runs",
    "environments",
    "images",
    "datasets",
    "cluster",
    "usage",
    "cloud",
    "courses",
    "projects",
    "grants",
    "pool",
    "kubernetes",
    "team",
    "exceptions",
    "people",
    "notices",
    "messages",
    "homes",
)
FEATURES: tuple[Feature, ...] = tuple(import_module(f"gpudesk.features.{name}").FEATURE for name in NAMES)
