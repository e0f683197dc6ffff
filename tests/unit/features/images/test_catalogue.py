"""The catalogue's applications."""

import os

import pytest

from gpudesk.adapters.storage import images
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.features.images.catalogue import applications

OWN = """
[applications.count]
title = "Count"
description = "Counts lines."
image = "base"
data_kind = "text"
command = ["count", "/data/{data}", "--word={word}", "{mode}"]
parameters.word = { title = "Word", default = "the" }
parameters.mode = { title = "Mode", default = "fast", choices = ["fast", "exact"] }
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "OWNER", os.geteuid())
    (tmp_path / "images").mkdir(0o755)
    (tmp_path / "images/catalogue.toml").write_text(OWN)
    site = load_site("salzburg")
    return site.model_copy(update={"storage": site.storage.model_copy(update={"shared": str(tmp_path)})})


def test_values_and_defaults_fill_the_command(site):
    argv = applications(site)["unet"].argv("shapes", {"epochs": " 3 ", "batch_size": ""})
    assert argv[-5:] == ["shapes", "--out=.", "--epochs=3", "--batch-size=16", "--learning-rate=0.003"]


def test_text_stays_one_word_and_is_not_filled_in_again(site):
    argv = applications(site)["count"].argv("books", {"word": "a b; $HOME {data}"})
    assert argv == ["count", "/data/books", "--word=a b; $HOME {data}", "fast"]


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("unet", {"epochs": "0"}, "a whole number from 1 up to 10000"),
        ("unet", {"epochs": "2.5"}, "a whole number"),
        ("unet", {"learning_rate": "nan"}, "Give a number"),
        ("unet", {"epoch": "1"}, 'Did you mean "epochs"'),
        ("count", {"mode": "exakt"}, 'Did you mean "exact"'),
        ("count", {"word": "a\nb"}, "one line"),
        ("count", {"word": "a" * 201}, "200 characters"),
    ],
)
def test_a_bad_value_is_refused(site, name, values, said):
    with pytest.raises(Refusal, match=said):
        applications(site)[name].argv("any", values)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{word}", "{wrod}", "{wrod}, which is no parameter"),
        (', "{mode}"', "", "no use of the parameter mode"),
        ('image = "base"', "", "applications.count.image: Field required"),
        ('"Count"', "Count", "line 3"),
    ],
)
def test_a_mistake_in_the_sites_catalogue_is_named(site, tmp_path, old, new, said):
    (tmp_path / "images/catalogue.toml").write_text(OWN.replace(old, new))
    with pytest.raises(Refusal, match=said):
        applications(site)


def test_a_catalogue_that_others_could_have_written_is_ignored(site, tmp_path):
    (tmp_path / "images").chmod(0o777)
    assert list(applications(site)) == ["unet"]
