"""The site's rules, where they have to be accepted."""

import re

from playwright.sync_api import expect

SITE = "stars"


def test_the_rules_are_accepted_first_and_again_when_they_change(cluster, hub, visit):
    name = cluster.new_person("members")
    assert "have not been accepted" in hub.refusal(name, profile="cpu")
    person = visit(name)
    expect(person.page.locator("main")).to_contain_text(
        re.compile("Welcome.*be reachable.*8 hours at most.*1 GPU at a time", re.S)
    )
    assert person.accessibility_violations("main") == []
    person.screenshot("rules")
    person.page.get_by_role("button", name="I accept").click()
    expect(person.card("a100")).to_be_visible()

    cluster.change_site(rules={"must_accept": True, "text": "No <b>mining</b>."})
    person.open("/hub/spawn")
    expect(person.page.locator("main")).to_contain_text(re.compile("have changed.*No <b>mining", re.S))
    assert "have not been accepted" in hub.refusal(name, profile="cpu")
