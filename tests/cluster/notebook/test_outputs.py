"""Cells go on without their tab, and their outputs reach the file."""

import json
import re

import pytest
from playwright.sync_api import expect

from gpudesk_trial.machines import INTERFACE, Machine
from support.notebook_files import notebook_of, sources_of, texts_of
from support.waiting import until

NAME = "student2"
SHARES_JOBS = True
# A cell goes on only as far as the test lets it.
GATE = """import os, time
def gate(name):
    while not os.path.exists(f"{FOLDER}/{name}"): time.sleep(0.05)
"""
EPOCHS = "for epoch in range(6):\n    if epoch in (2, 4): gate(epoch)\n    print('epoch', epoch)"
# The browser's offline mode leaves open sockets alone.
BREAKABLE_SOCKETS = """window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(url, protocols) { super(window.isCut ? "ws://cut.invalid/" : url, protocols); sockets.push(this); }
  drop() { this.onmessage = null; this.close(4000); }
};"""


def epochs(count):
    return "".join(f"epoch {number}\n" for number in range(count))


class Work:
    """A notebook in a folder of its own, and the tabs on it."""

    def __init__(self, hub, trial, visit, folder):
        self.hub, self.trial, self._visit, self.folder = hub, trial, visit, folder
        self.machine = INTERFACE
        self.api("PUT", "", json={"type": "directory"})

    def api(self, method, name="work.ipynb", **options):
        self.hub.request(
            method, f"/user/{NAME}/api/contents/{self.folder}/{name}".rstrip("/"), **options
        ).raise_for_status()

    def write(self, *sources, minor=5):
        notebook = notebook_of(f"FOLDER = '/home/{NAME}/{self.folder}'\n{GATE}", *sources, minor=minor)
        self.api("PUT", json={"type": "notebook", "content": notebook})

    def shell(self, command):
        return self.trial.run("sh", "-c", f"cd {self.folder} && {command}", user=NAME)

    def let(self, *gates):
        self.shell(f"touch {' '.join(map(str, gates))}")

    def file(self, name="work.ipynb"):
        return json.loads(self.machine.path(f"/home/{NAME}/{self.folder}/{name}").read_text())

    def texts(self, name="work.ipynb"):
        return texts_of(self.file(name))[1:]

    def sources(self):
        return sources_of(self.file())[1:]

    def tab(self, name="work.ipynb"):
        return Tab(self._visit(NAME), f"{self.folder}/{name}")


class Tab:
    def __init__(self, person, path):
        self.person, self.page = person, person.page
        self.page.add_init_script(BREAKABLE_SOCKETS)
        person.open(f"/user/{NAME}/lab/tree/{path}?reset")
        person.until_in_lab()
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text(re.compile("Idle|Busy"))
        self.cells = self.page.locator(".jp-NotebookPanel:visible .jp-Cell")

    def cut_network(self):
        self.page.evaluate("window.isCut = true; sockets.forEach((socket) => socket.drop())")

    def mend_network(self):
        self.page.evaluate("window.isCut = false")

    def menu(self, title, item):
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def run_all(self):
        self.menu("Run", "Run All Cells")

    def output(self, number):
        return self.cells.nth(number).locator(".jp-Cell-outputArea")

    def prompt(self, number):
        return self.cells.nth(number).locator(".jp-InputPrompt")

    def edit(self, number, text):
        self.cells.nth(number).locator(".cm-content").fill(text)

    def save(self):
        self.cells.first.locator(".cm-content").click()
        with self.page.expect_response(
            lambda reply: reply.request.method == "PUT" and "/contents/" in reply.url
        ):
            self.page.keyboard.press("Control+s")

    def close(self):
        self.page.close()


@pytest.fixture
def work(hub, trial, visit, request):
    if hub.request("GET", f"/user/{NAME}/api/status", allow_redirects=False).status_code != 200:
        hub.start(NAME, profile="cpu")
    folder = f"outputs-{request.node.function.__code__.co_firstlineno}"
    trial.run("rm", "-rf", folder, ".gpudesk/variables", user=NAME)
    yield Work(hub, trial, visit, folder)
    if (sessions := hub.request("GET", f"/user/{NAME}/api/sessions")).ok:
        for session in sessions.json():
            hub.request("DELETE", f"/user/{NAME}/api/sessions/{session['id']}")


def test_run_all_finishes_with_the_tab_closed_and_a_new_tab_joins_in_between(work):
    work.write(EPOCHS, "print('saved code')", "input('Name?')", "1 / 0", "print('after the error')")
    tab = work.tab()
    tab.edit(2, "from IPython.display import HTML; HTML('<b style=\"color:red\">unsaved code</b>')")
    tab.run_all()
    expect(tab.output(1)).to_contain_text("epoch 1")
    tab.close()
    work.let(2)
    until(lambda: work.texts()[0] == epochs(4))

    tab = work.tab()
    expect(tab.output(1)).to_have_text(epochs(4))
    expect(tab.prompt(2)).to_have_text("[*]:")
    tab.person.screenshot("outputs-reopened")
    work.let(4)
    expect(tab.output(1)).to_have_text(epochs(6))
    expect(tab.output(2).locator("b")).to_have_css("color", "rgb(255, 0, 0)")
    tab.output(3).locator("input").fill("Ada")
    tab.person.screenshot("outputs-question")
    tab.page.keyboard.press("Enter")
    expect(tab.output(4)).to_contain_text("ZeroDivisionError")
    expect(tab.prompt(5)).to_have_text("[ ]:")
    expect(tab.output(3).locator("input")).to_have_count(0)
    tab.close()
    wanted = [
        epochs(6),
        "<IPython.core.display.HTML object>",
        "Name? Ada\n'Ada'",
        "ZeroDivisionError: division by zero",
        "",
    ]
    until(lambda: work.texts() == wanted)
    until(lambda: [cell["execution_count"] for cell in work.file()["cells"]] == [1, 2, 3, 4, 5, None])
    assert "unsaved code" in work.sources()[1]


def test_a_tab_whose_network_was_cut_catches_up_and_keeps_what_was_typed_meanwhile(work):
    work.write(EPOCHS, "print('second')", "# notes", minor=0)
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("epoch 1")
    tab.cut_network()
    work.let(2)
    tab.edit(3, "# typed on the train")
    until(lambda: work.texts()[0] == epochs(4))
    tab.mend_network()
    expect(tab.output(1)).to_have_text(epochs(4))
    work.let(4)
    expect(tab.prompt(2)).to_have_text("[3]:")
    expect(tab.output(1)).to_have_text(epochs(6))
    tab.save()
    until(lambda: work.sources()[2:] == ["# typed on the train"])
    assert work.texts() == [epochs(6), "second\n", ""]
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


def test_two_tabs_and_another_program_all_keep_their_edits(work):
    work.write("a = 1", "b = 1", "c = 1", "d = 1")
    one, two = work.tab(), work.tab()
    one.edit(1, "a = 'one'")
    one.edit(4, "d = 'one'")
    two.edit(2, "print('b', 'two')")
    two.page.keyboard.press("Control+Enter")
    expect(one.output(2)).to_have_text("b two")
    two.edit(4, "d = 'two'")
    work.shell("sed -i 's/c = 1/c = 3/' work.ipynb")
    one.save()
    expect(two.person.toast("edited both here and elsewhere")).to_be_visible()
    two.person.screenshot("outputs-two-tabs")
    two.save()
    wanted = ["a = 'one'", "print('b', 'two')", "c = 3", "d = 'two'", "d = 'one'"]
    until(lambda: work.sources() == wanted)
    for tab in (one, two):
        expect(tab.cells.locator(".cm-content").filter(has_not_text="FOLDER")).to_have_text(wanted)
        tab.save()
    assert (work.sources(), work.texts()) == (wanted, ["", "b two\n", "", "", ""])


def test_widgets_progress_bars_and_interrupts_work_in_the_first_tab_and_the_next(work):
    work.write(
        "from ipywidgets import *; interact(lambda x: print('twice', 2 * x), x=IntText(2));",
        "bar = IntProgress(max=4, description='begun'); display(bar); shown = display('old', display_id=True)\n"
        "print('10%', end=''); gate('half'); bar.description = 'half'; shown.update('new'); print('\\r50%', end='')\n"
        "gate('never')",
    )
    tab = work.tab()
    tab.run_all()
    expect(tab.output(2)).to_contain_text("10%")
    expect(tab.output(1).get_by_text("twice 4")).to_have_count(1)
    tab.close()
    tab = work.tab()
    expect(tab.output(2)).to_contain_text("begun")
    work.let("half")
    expect(tab.output(2)).to_have_text(re.compile(r"^half\s*'new'\s*50%$"))
    (kernel,) = work.hub.request("GET", f"/user/{NAME}/api/kernels").json()
    assert kernel["execution_state"] == "busy"
    tab.menu("Kernel", "Interrupt Kernel")
    expect(tab.output(2)).to_contain_text("KeyboardInterrupt")
    tab.output(1).locator("input").fill("21")
    tab.page.keyboard.press("Enter")
    expect(tab.output(1)).to_have_text(re.compile(r"^x\s*twice 42\s*$"))
    tab.person.screenshot("outputs-widgets")


def test_a_plain_client_of_a_notebooks_kernel_answers_input_and_changes_no_file(work):
    work.write("print('from the tab')")
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_have_text("from the tab")
    tab.close()
    until(lambda: work.texts() == ["from the tab\n"])
    (session,) = work.hub.request("GET", f"/user/{NAME}/api/sessions").json()
    kernel = work.hub.kernel(NAME, id=session["kernel"]["id"])
    assert kernel.run("print('hello', input())", {"cellId": "cell1"}, typed="Ada") == "hello Ada"
    assert work.texts() == ["from the tab\n"]


@pytest.mark.long
def test_a_cell_that_prints_without_end_is_cut_in_the_middle_also_in_an_open_tab(work):
    work.write(
        "for n in range(3000):\n    print(f'{n:099}\\n' * 30, end=''); time.sleep(0.002)\nprint('the end')"
    )
    tab = work.tab()
    tab.run_all()
    expect(tab.prompt(1)).to_have_text("[2]:", timeout=240_000)
    expect(tab.output(1).get_by_text("gpudesk has left out")).to_be_attached()
    tab.save()
    until(lambda: work.texts()[0].endswith("the end\n"))
    (text,) = work.texts()
    left_out = int(re.search(r"left out ([\d,]+) lines", text)[1].replace(",", ""))
    assert text.startswith(f"{0:099}\n") and len(text) < 2_200_000 and left_out + text.count("\n") == 90_001


@pytest.mark.long
def test_what_the_user_clears_or_discards_does_not_come_back(work):
    work.write("print('first')", "gate('never')")
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_have_text("first")
    tab.menu("Kernel", "Restart Kernel and Clear Outputs of All Cells…")
    tab.page.get_by_role("dialog").get_by_role("button", name="Confirm Kernel Restart").click()
    expect(tab.output(1)).to_have_text("")
    expect(tab.page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    tab.save()
    tab.edit(1, "print('only', 'a try')")
    tab.page.keyboard.press("Control+Enter")
    expect(tab.output(1)).to_have_text("only a try")
    tab.menu("File", "Close Tab")
    tab.page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    work.hub.stop(NAME)
    assert (work.sources()[0], work.texts()) == ("print('first')", ["", ""])


@pytest.mark.long
def test_outputs_follow_a_renamed_notebook_and_go_beside_one_that_has_lost_their_cell(work):
    work.write(EPOCHS, "gate('last'); print('last')")
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("epoch 1")
    tab.close()
    work.api("PATCH", json={"path": f"{work.folder}/named.ipynb"})
    work.let(2, 4)
    until(lambda: work.texts("named.ipynb")[0] == epochs(6))
    other = notebook_of("", "another = 'branch'", minor=4)
    work.api("PUT", "named.ipynb", json={"type": "notebook", "content": other})
    work.let("last")
    until(lambda: "named-outputs-1.ipynb" in work.shell("ls"))
    assert texts_of(work.file("named-outputs-1.ipynb")) == ["last\n"]
    assert sources_of(work.file("named.ipynb")) == sources_of(other)
    expect(work.tab("named.ipynb").person.toast("named-outputs-1.ipynb")).to_be_visible()


@pytest.mark.long
def test_a_laptop_that_wakes_in_the_next_job_has_the_nights_outputs_and_its_own_edits(work):
    work.write(EPOCHS, "print('begun'); gate('never')", "# notes")
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("epoch 1")
    tab.cut_network()
    tab.edit(3, "# typed last night")
    work.let(2, 4)
    until(lambda: work.texts()[1] == "begun\n")
    work.hub.stop(NAME)
    assert "Unfinished" in work.texts()[1]
    work.hub.start(NAME, profile="cpu")
    tab.page.context.request.get(f"{tab.person.url}/user/{NAME}/lab")
    tab.mend_network()
    expect(tab.output(1)).to_have_text(epochs(6))
    expect(tab.prompt(2)).to_have_text("[3]:")
    tab.person.screenshot("outputs-next-job")
    while tab.page.get_by_role("dialog").count():
        tab.page.keyboard.press("Escape")
    tab.save()
    until(lambda: work.sources()[2] == "# typed last night")
    assert work.texts()[0] == epochs(6) and "Unfinished" in work.texts()[1]


@pytest.mark.long
def test_a_tab_that_has_slept_takes_a_later_run_of_its_cell_and_not_the_trust_for_foreign_outputs(work):
    work.write("print('run', RUNS := globals().get('RUNS', 0) + 1); gate('on')")
    asleep = work.tab()
    asleep.run_all()
    expect(asleep.output(1)).to_have_text("run 1")
    asleep.cut_network()
    other = work.tab()
    work.let("on")
    expect(other.prompt(1)).to_have_text("[2]:")
    other.run_all()
    expect(other.prompt(1)).to_have_text("[4]:")
    other.save()
    asleep.mend_network()
    expect(asleep.output(1)).to_have_text("run 2")
    expect(asleep.prompt(1)).to_have_text("[4]:")

    notebook = work.file()
    html = "<b>foreign</b><script>window.hasRun = true</script>"
    notebook["cells"][1] |= {
        "metadata": {},
        "outputs": [{"output_type": "display_data", "data": {"text/html": html}, "metadata": {}}],
    }
    work.machine.path(f"/home/{NAME}/{work.folder}/work.ipynb").write_text(json.dumps(notebook))
    for tab in (asleep, other):
        tab.save()
        expect(tab.output(1)).to_have_text("foreign")
        assert not tab.page.evaluate("window.hasRun")


@pytest.mark.long
def test_a_running_cell_can_be_cleared_moved_and_reloaded_from_a_file_without_ids(work):
    work.write(EPOCHS, "# notes", minor=4)
    tab = work.tab()
    tab.run_all()
    expect(tab.output(1)).to_contain_text("epoch 1")
    tab.menu("Edit", "Clear Outputs of All Cells")
    tab.menu("File", "Reload Notebook from Disk")
    tab.page.get_by_role("dialog").get_by_role("button", name="Reload").click()
    work.let(2)
    expect(tab.output(1)).to_have_text("epoch 2\nepoch 3")
    tab.prompt(1).click()
    tab.menu("Edit", "Move Cell Down")
    tab.save()
    work.let(4)
    expect(tab.output(2)).to_have_text(epochs(6).removeprefix(epochs(2)))
    tab.close()
    until(lambda: work.texts() == ["", epochs(6).removeprefix(epochs(2))])


@pytest.mark.long
def test_on_a_full_home_outputs_wait_until_there_is_room(work, trial, hub):
    hub.stop(NAME)
    with trial.small_home(NAME, "rw,size=12m"):
        hub.start(NAME)
        work.machine = Machine("c1", 0)
        work.api("PUT", "", json={"type": "directory"})
        work.write("print('begun'); gate('full'); print('result', 'x' * 9000)")
        tab = work.tab()
        tab.run_all()
        expect(tab.output(1)).to_have_text("begun")
        tab.close()
        until(lambda: work.texts() == ["begun\n"])
        hub.kernel(NAME).run(f"!cat /dev/zero >{work.folder}/big; touch {work.folder}/full")
        tab = work.tab()
        expect(tab.person.toast("work.ipynb cannot be saved yet")).to_be_visible()
        expect(tab.output(1)).to_contain_text("result")
        tab.person.screenshot("outputs-home-full")
        tab.close()
        assert work.texts() == ["begun\n"]
        work.api("DELETE", "big")
        until(lambda: "result" in work.texts()[0])
        hub.stop(NAME)
