"""However a notebook ends, and however full its home is, what the user has typed is kept."""

import json
import re

import pytest
from playwright.sync_api import expect

from gpudesk_trial import cgroups
from gpudesk_trial.machines import INTERFACE, Machine
from support.waiting import until

FILL = """
import os
with open("big/data", "wb", buffering=0) as file:
    for size in (2**20, 2**12):
        try:
            while True: file.write(os.urandom(size))
        except OSError: pass
print("filled")
"""
SHOW_HTML = "from IPython.display import HTML; HTML('<script>1</script><b>made here</b>')"


def type_in(person, text):
    notebook = person.page.locator(".jp-NotebookPanel:visible")
    count = notebook.locator(".jp-Cell").count()
    notebook.locator(".jp-Notebook-footer").click()
    notebook.locator(".jp-Cell").nth(count).locator(".cm-content").fill(text)


def on_disk(user, name="work.ipynb", on=INTERFACE):
    return on.path(f"/home/{user}/{name}").read_text()


def test_stop_saves_open_files_and_the_next_notebook_has_trust_history_and_a_panel(trial, hub, visit):
    name = trial.new_person("students")
    until(lambda: INTERFACE.path(f"/home/{name}").exists())
    person = visit(name)
    person.launch("rtx2080ti")
    person.until_in_lab()
    expect(person.page.locator(".gpudesk-panel")).to_contain_text(re.compile(r"RAM 0\.\d of 24\.0 GB"))
    expect(person.page.locator(".gpudesk-panel")).to_contain_text(re.compile(r"CPUs \d\.\d of 4"))
    expect(person.run_cell("%gpudesk")).to_contain_text("Time left")
    expect(person.run_cell(SHOW_HTML)).to_contain_text("made here")
    type_in(person, "typed = 'just now'")
    assert not trial.attempt("find", ".", "-name", "*.sqlite", "-o", "-name", "*.db", user=name).stdout
    hub.stop(name)
    expect(person.page.get_by_role("dialog")).to_contain_text("was stopped. Your open files are saved.")
    assert "just now" in on_disk(name, "Welcome.ipynb")
    person.screenshot("stopped")

    hub.start(name)
    person.open(f"/user/{name}/lab/tree/Welcome.ipynb")
    person.until_in_lab()
    expect(person.page.locator(".gpudesk-panel")).to_contain_text("Time left")
    expect(person.page.get_by_text("Run this cell to show the gpudesk panel.")).to_be_visible()
    expect(person.page.get_by_text("model not found")).to_have_count(0)
    cells = hub.request("GET", f"/user/{name}/api/contents/Welcome.ipynb").json()["content"]["cells"]
    assert [cell["metadata"]["trusted"] for cell in cells if "made here" in cell["source"]] == [True]
    assert "made here" in hub.kernel(name).run("%history -g HTML")


@pytest.mark.long
def test_without_the_hub_a_notebook_that_cannot_be_joined_with_its_file_is_saved_beside_it(trial, hub, visit):
    name = "student3"
    job_id = hub.start(name)
    person = visit(name)
    person.open_notebook(hub, name, "changed.ipynb")
    type_in(person, "typed = 'just now'")
    person.page.keyboard.press("Control+s")
    until(lambda: "just now" in on_disk(name, "changed.ipynb"))
    type_in(person, "mine = 'kept too'")
    trial.run("sed", "-i", "1i <<<<<<< from elsewhere", "changed.ipynb", user=name)
    # The hub is not there to ask whose token this is.
    with trial.without("hub"):
        trial.run("scancel", job_id)
        first = person.page.get_by_role("dialog").filter(has_not_text="File Changed").first
        expect(first).to_contain_text("so your version is changed-unsaved-1.ipynb")
    assert "kept too" in on_disk(name, "changed-unsaved-1.ipynb")
    assert "from elsewhere" in on_disk(name, "changed.ipynb")
    trial.run("sh", "-c", "rm changed*.ipynb", user=name)


@pytest.mark.long
def test_stop_keeps_the_edits_of_two_windows_to_one_file(trial, hub, visit):
    hub.start("student3", profile="cpu")
    windows = [visit("student3"), visit("student3")]
    for window in windows:
        window.open_notebook(hub, "student3", "both.ipynb")
    for number, window in enumerate(windows):
        type_in(window, f"window_{number}")
    hub.stop("student3")
    kept = trial.run("sh", "-c", "cat both*.ipynb; rm both*.ipynb", user="student3")
    assert "window_0" in kept and "window_1" in kept


@pytest.mark.long
def test_a_full_home_is_explained_costs_no_file_and_works_again_once_there_is_room(trial, hub, visit):
    with trial.small_home("student5", "rw,size=12m"):
        hub.start("student5")
        node, contents = Machine("c1", 0), "/user/student5/api/contents"
        person = visit("student5")
        person.open_notebook(hub, "student5")
        expect(person.run_cell("import os; os.mkdir('big'); print('first', 'version')")).to_contain_text(
            "first v"
        )
        person.page.keyboard.press("Control+s")
        until(lambda: "first version" in on_disk("student5", on=node))
        assert hub.kernel("student5").run(FILL) == "filled"
        expect(person.toast("Your home folder is 100% full")).to_be_visible()

        type_in(person, f"second = '{'x' * 9000}'")
        for _ in range(2):
            person.page.keyboard.press("Control+s")
            expect(person.page.get_by_role("dialog")).to_contain_text(
                "quota or disk: 12.0 of 12.0 MB are used"
            )
            person.screenshot("home-full")
            person.page.get_by_role("dialog").get_by_role("button").first.click()
        assert "first version" in json.dumps(json.loads(on_disk("student5", on=node)))
        assert hub.request("GET", f"{contents}/work.ipynb").ok
        assert hub.kernel("student5").run("print(6 * 7)") == "42"

        assert hub.request("DELETE", f"{contents}/big").status_code == 204
        person.page.locator(".jp-Cell").first.click()
        person.page.keyboard.press("Control+s")
        until(lambda: "second = " in on_disk("student5", on=node))

        hub.kernel("student5").run(f"import os; os.mkdir('big')\n{FILL}")
        type_in(person, "third = 'no room'")
        hub.stop("student5")
        dialog = person.page.get_by_role("dialog")
        expect(dialog).to_contain_text("Some open files could NOT be saved")
        person.screenshot("ended-unsaved")
        with person.page.expect_download() as download:
            dialog.get_by_role("link", name="Download work.ipynb").click()
        assert "no room" in download.value.path().read_text()
        assert "second = " in on_disk("student5", on=node)


def test_a_kernel_killed_for_memory_and_a_data_set_that_has_moved_are_explained(trial, hub, visit):
    hub.start("student4", profile="cpu", image="base", data="example")
    person = visit("student4")
    person.open_notebook(hub, "student4")
    folder = INTERFACE.path(trial.run("realpath", "/data/example"))
    moved = folder.rename(folder.with_name("example-moved"))
    try:
        if cgroups.claimed():
            person.run_cell("hoard = [b'x' * 2**28 for _ in range(40)]")
            expect(person.toast(re.compile(r"Out of memory.*limit of \d+ GB of RAM"))).to_be_visible()
            person.screenshot("out-of-memory")
        assert hub.kernel("student4").run("print(6 * 7)") == "42"
        expect(person.toast("The data set example has moved")).to_be_visible()
    finally:
        moved.rename(folder)
