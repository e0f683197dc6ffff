"""Homes, team folders and course folders with their quotas, made by a helper that runs as root."""

from gpudesk.adapters.storage.client import StorageHelper, sudo_rule
from gpudesk.adapters.storage.requests import CourseFolder, Home, TeamFolder, course_folder, team_folder

__all__ = [
    "CourseFolder",
    "Home",
    "StorageHelper",
    "TeamFolder",
    "course_folder",
    "sudo_rule",
    "team_folder",
]
