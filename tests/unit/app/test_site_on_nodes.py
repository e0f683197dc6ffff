"""Users' commands on a machine that has no site file."""

import json

import pytest

from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.app.site import Site, load, load_site, on_nodes
from gpudesk.core import site_copy
from gpudesk.core.errors import Refusal
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import NO_RECORDS
from gpudesk.runtime.published import public_part

SITES = [path.stem for path in load.BUNDLED.glob("*.toml")]


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.delenv("GPUDESK_SITE", raising=False)
    monkeypatch.setenv("GPUDESK_JOB_FOLDER", str(tmp_path / "job"))
    monkeypatch.setattr(load, "DEFAULT", tmp_path / "site.toml")
    monkeypatch.setattr(on_nodes, "USUAL_SHARED", str(tmp_path / "data"))
    monkeypatch.setattr(site_copy, "IN_HOME", tmp_path / "home/site.json")

    def give(file, name, **changes):
        public = public_part(load_site("salzburg")) | {"storage": {"shared": f"{tmp_path}/lab"}}
        (tmp_path / file).parent.mkdir(0o755, parents=True, exist_ok=True)
        (tmp_path / file).write_text(json.dumps({"site": public | {"name": name} | changes}))

    return give


def found():
    return load_site(on_nodes=True).name


def test_the_nearest_copy_leads_to_the_published_one(node, tmp_path):
    with pytest.raises(Refusal, match="Start a notebook once"):
        found()
    for file in ("data" / PUBLISHED, "home/site.json", "job/site.json", "lab" / PUBLISHED):
        node(file, str(file))
        assert found() == str(file)
    with pytest.raises(Refusal, match=r"Run it on interface\."):
        load_site()
    node("lab" / PUBLISHED, "Another hub's", id="other")
    assert found() == "job/site.json"
    assert load_site(str(tmp_path / "lab" / PUBLISHED), on_nodes=True).name == "Another hub's"


def test_a_damaged_copy_and_one_that_a_user_has_published_are_passed_over(node, tmp_path):
    node("home/site.json", "Mine")
    node("job/site.json", "Damaged")
    (tmp_path / "job/site.json").write_text("{")
    node("lab" / PUBLISHED, "Forged")
    (tmp_path / "lab" / PUBLISHED).parent.chmod(0o777)
    assert found() == "Mine"
    node("home/site.json", "Newer", new_key=1)
    with pytest.raises(Refusal, match="hub's version"):
        found()


@pytest.mark.parametrize("name", SITES)
def test_the_public_part_gives_the_same_offers(name):
    site = load_site(name)
    copy = Site.model_validate(public_part(site))
    assert copy.cloud_partitions() == site.cloud_partitions()
    for group in site.groups:
        assert offers_for(copy, [group], NO_RECORDS, "ada") == offers_for(site, [group], NO_RECORDS, "ada")


def test_accounts_commands_and_the_places_of_secrets_stay_on_the_hubs_machine():
    settings = load_site("osaka").model_dump(exclude_none=True)
    settings["burst"]["commands"] = {
        key: ["cloud", "--token=private"] for key in ("start", "stop", "running")
    }
    settings["burst"]["ec2"] = {"region": "eu-central-1", "subnet": "subnet-0", "key_id": "private"}
    settings["freeipa"] |= {"account": "private", "password_file": "/private"}
    settings["mail"] = {"server": "private", "sender": "private@example.edu", "account": "private"}
    settings["sso"] = {"issuer": "https://private", "client_id": "private"}
    settings["database"] = {"url_file": "/private"}
    settings["hub"]["key"] = "/private"
    assert "private" not in json.dumps(public_part(Site.model_validate(settings)))
