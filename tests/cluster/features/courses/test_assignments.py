"""An assignment from its upload to its feedback, in the browser and with commands."""

import json
import re

from playwright.sync_api import expect

from support.assignments import DEADLINE, Assignment, notebook
from support.browser import look
from support.courses import DONE


def test_from_an_upload_to_the_feedback(hub, visit, courses):
    course, instructor = courses(), visit("instructor1")
    course.enrol("student1", "student2")
    page, form = instructor.page, instructor.page.locator("#new-assignment")
    page.on("dialog", lambda dialog: dialog.accept())
    instructor.open(f"/services/gpudesk/{course.path}")
    form.locator("summary").click()
    for label, text in {"Title": "First <b>sheet", "Short name": "sheet-1", "Deadline": DEADLINE}.items():
        form.get_by_label(label).first.fill(text)
    file = {"name": "task.ipynb", "mimeType": "application/json", "buffer": notebook("answer = ...")}
    form.locator("[name=files]").set_input_files(file)
    instructor.screenshot("new-assignment")
    form.get_by_role("button", name="Add it").dblclick()
    expect(page.locator("[data-assignment=sheet-1]")).to_contain_text("2 not started")
    assert course.act("announce", text="The sheet is out.") == DONE

    student = visit("student1")
    student.launch(f"{course.name}:rtx2080ti-share")
    student.until_in_lab()
    expect(student.toast("The sheet is out.")).to_be_visible()
    student.open("/user/student1/lab/workspaces/assignment?reset")
    student.until_in_lab()
    student.page.locator(".gpudesk-summary").click()
    panel = student.page.locator("#gpudesk-details")
    panel.get_by_role("button", name="Fetch First <b>sheet").click()
    student.page.locator(".jp-DirListing").get_by_text("task.ipynb").dblclick()
    expect(student.page.get_by_role("tabpanel", name="task.ipynb")).to_contain_text("answer = ...")
    expect(student.page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    # Neither the cell nor its output has been saved by hand.
    expect(student.run_cell("print(6 * 7, 'it is')")).to_contain_text("42 it is")
    panel.get_by_role("button", name="Hand in").click()
    expect(
        student.page.get_by_text(re.compile("Handed in as version 1.*SHA-256 is [0-9a-f]{64}"))
    ).to_be_visible()
    student.screenshot("hand-in")

    page.get_by_role("link", name="First <b>sheet").click()
    look(instructor, "assignment")
    page.get_by_role("link", name="student1").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("42 it is")
    page.get_by_label("Points").fill("9")
    page.get_by_label("Comment").fill("Good.")
    page.get_by_role("button", name="Save").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("42 it is")
    instructor.screenshot("submission")
    page.get_by_role("link", name="First <b>sheet").click()
    page.get_by_role("button", name="Release the feedback").click()
    expect(page.get_by_role("status")).to_contain_text("released")
    student.open("/hub/home")
    student.page.get_by_role("link", name="Assignments").click()
    expect(student.page.locator("main")).to_contain_text(re.compile(r"9 of 10 points.*Good\.", re.S))
    look(student, "assignments")


def test_the_commands_work_in_a_notebook_and_on_the_hubs_machine(trial, hub, courses):
    course = courses()
    course.enrol("student2")
    Assignment(course, "by-command")
    hub.start("student2", profile="cpu")
    folder = f"~/assignments/{course.name}/by-command"
    said = hub.kernel("student2").run(
        f"!gpudesk assignment fetch by-command; touch {folder}/new; gpudesk assignment submit by-command"
    )
    assert re.search("1 file fetched.*Handed in as version 1", said, re.S)
    script = f"head -c 5M /dev/urandom >{folder}/model; gpudesk assignment submit {course.name}/by-command"
    assert "version 2" in trial.run("sh", "-c", script, user="student2")
    (listed,) = json.loads(trial.run("gpudesk", "assignment", "list", "--json", user="student2"))
    assert [receipt["files"] for receipt in listed["receipts"]] == [2, 3]
