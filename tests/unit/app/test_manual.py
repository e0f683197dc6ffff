"""The manual follows the code. `mkdocs build` checks the links within it."""

import re
import subprocess
from typing import Annotated

import pytest
from pydantic import Field

from gpudesk.app.manual import site_file
from gpudesk.app.manual.help import read_help
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Count, Name, Section
from support.paths import CHECKOUT

DOCS = CHECKOUT / "docs"


class Printer(Section):
    trays: Annotated[list[Count], Field(max_length=4)] = [250]  # noqa: RUF012
    """Sheets in each,
    from the top."""
    owner: Name | None = None
    """Who refills it."""


class PrinterSite(BaseSite):
    printers: dict[Name, Printer] = {}  # noqa: RUF012
    """One table for each printer."""


class UnexplainedSite(BaseSite):
    colour: bool = False


def test_the_site_files_reference_is_current():
    assert (DOCS / "reference/site-file.md").read_text() == site_file.reference(), f"Run: {site_file.COMMAND}"


def test_a_new_features_keys_appear_by_themselves():
    assert site_file.reference(PrinterSite).endswith(
        "## `[printers.NAME]`\n\nOne table for each printer.\n\n"
        "| Key | Type and limits | Default | Meaning |\n|---|---|---|---|\n"
        "| `trays` | list of up to 4: whole number, 1 to 1,000,000 | `[250]` | Sheets in each, from the top. |\n"
        "| `owner` | name | none | Who refills it. |\n"
    )


def test_a_key_without_a_meaning_is_named():
    with pytest.raises(ValueError, match="UnexplainedSite needs a docstring below: colour"):
        site_file.reference(UnexplainedSite)


def test_help_has_every_page_for_users_and_none_for_administrators():
    served = read_help().pages.keys()
    for_users = [*DOCS.glob("use/*.md"), *DOCS.glob("teach/*.md"), DOCS / "reference/glossary.md"]
    assert {str(path.relative_to(DOCS).with_suffix("")) for path in for_users} <= served
    assert not [address for address in served if address.startswith(("administer/", "develop/"))]


def test_the_pages_that_the_source_names_exist():
    search = ["git", "grep", "-Eoh", r"docs/[a-z/-]+\.md", "--", ":!tests/fixtures/release"]
    named = set(subprocess.check_output(search, cwd=CHECKOUT, text=True).split())
    assert named and not [path for path in named if not (CHECKOUT / path).exists()]


def test_the_files_that_the_manual_names_exist():
    in_checkout = r"`((?:benchmarks|deploy|extensions|gpudesk|profiles|spawner|tests)/[a-z0-9_./-]+)`"
    named = {path for page in DOCS.rglob("*.md") for path in re.findall(in_checkout, page.read_text())}
    assert named and not [path for path in named if not (CHECKOUT / path).exists()]
