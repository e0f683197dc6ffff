"""Leavers, as real FreeIPA and the file server see them."""

import re

from support.courses import DONE
from support.waiting import until


def test_the_homes_and_project_of_a_disabled_and_an_expired_person_are_handed_over(trial, hub):
    def owned():
        return set(re.findall(r'data-owned="(.*?)"', hub.page("admin1", "leavers").text))

    *leavers, heir = trial.new_people(*[["faculty"]] * 3)
    disabled, expired = leavers
    for name in leavers:
        until(lambda name=name: not trial.attempt("test", "-d", f"/home/{name}").returncode, 90, every=2)
        trial.run("sh", "-c", "umask 077; echo results >thesis", user=name)
    project = disabled.replace("_", "-")
    assert hub.act(disabled, "projects", "create-project", name=project, title="Scans") == DONE
    things = {f"project {project}", *(f"home {name}" for name in leavers)}
    assert not things & owned()

    trial.ipa("user_disable", disabled)
    trial.ipa("user_mod", expired, krbprincipalexpiration={"__datetime__": "20200101000000Z"})
    assert things <= owned()
    for kind, name in map(str.split, things):
        assert hub.act("admin1", "leavers", f"hand-over-{kind}", name=name, to=heir) == DONE
    assert not things & owned()
    assert hub.act(heir, "projects", "close-project", name=project) == DONE
    assert (
        trial.run("cat", *(f"/home/{name}/thesis" for name in leavers), user=heir).split() == ["results"] * 2
    )

    # Its first round sets every home's quota again, and a newcomer's home shows that it is over.
    trial.restart("worker")
    newcomer = trial.new_person("faculty")
    until(lambda: not trial.attempt("test", "-d", f"/home/{newcomer}").returncode, 90, every=2)
    assert f"The folder of {disabled}" not in trial.log("worker")
