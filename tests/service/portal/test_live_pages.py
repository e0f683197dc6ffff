"""A live page follows the cluster, keeps what its user is doing, and says when it cannot."""

from playwright.sync_api import expect

from support.browser import look
from support.in_process.courses import Course

RETURN_TO_TAB = "document.dispatchEvent(new Event('visibilitychange'))"
PHONE = {"width": 390, "height": 600}


def test_the_cluster_page_keeps_text_focus_and_scrolling_and_says_when_it_is_stale(cluster, visit):
    first = cluster.fill("a6000", 1)
    admin = visit("admin1", viewport=PHONE)
    admin.open("/services/gpudesk/cluster")
    page, running = admin.page, admin.page.get_by_role("region", name="Running jobs")
    c1, c2 = (page.get_by_label(f"Reason to drain {node}") for node in ("c1", "c2"))
    c1.fill("left alone")
    c2.press_sequentially("fan")
    page.keyboard.press("ArrowLeft")
    running.evaluate("table => table.scrollIntoView({ behavior: 'instant' })")
    scrolled = page.evaluate("scrollY")

    second = cluster.fill("a6000", 1)
    cluster.run("scancel", first)
    cluster.sbatch("faculty1", "--partition=a6000", "--gres=gpu:3")
    cluster.clock.advance(10)
    expect(page.get_by_role("region", name="Waiting jobs")).to_be_attached()
    expect(running.locator("[data-job]")).to_have_attribute("data-job", second)
    assert page.evaluate("scrollY") >= scrolled - 100 > 0
    page.keyboard.type("i")
    assert (c1.input_value(), c2.input_value()) == ("left alone", "fain")

    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.get_by_label(f"Stop job {second}").click()
    assert asked == [f"Stop job {second}, a batch job of faculty2? What it has not saved is lost."]

    stale = page.locator("#stale")
    page.context.set_offline(True)
    expect(stale).to_contain_text("no longer kept up to date")
    expect(stale).to_be_in_viewport()
    admin.screenshot("cluster-stale")
    page.context.set_offline(False)
    expect(stale).to_be_hidden()
    page.context.clear_cookies()
    expect(stale).to_contain_text("Reload it")
    page.get_by_role("button", name="Drain c1").click()
    expect(page.get_by_role("alert")).to_contain_text("Your sign-in has ended since you opened the form")


def test_the_class_page_keeps_typed_hours_with_their_student(hub, visit):
    course = Course(hub)
    course.enrol("student7")
    instructor = visit("instructor1")
    instructor.open(f"/services/gpudesk/{course.path}")
    hours = instructor.page.get_by_role("spinbutton", name="Hours for student7")
    hours.fill("17")
    course.enrol("student6", "student7")
    expect(instructor.page.get_by_role("spinbutton", name="Hours for student6")).to_have_value("2")
    expect(hours).to_have_value("17")
    expect(hours).to_be_focused()


def test_the_home_page_follows_a_start_elsewhere_a_stop_and_an_end(cluster, hub, visit):
    student = visit("student1")
    student.open("/hub/home")
    page, main = student.page, student.page.locator("main")
    stop = page.get_by_role("button", name="Stop My Server")
    expect(stop).to_have_count(0)
    page.get_by_label("server name").fill("half typed")

    hub.start("student1")
    page.evaluate(RETURN_TO_TAB)
    expect(main).to_contain_text("Running on c1")
    look(student, "home-running")
    stop.dblclick()
    expect(page.locator("#start")).to_contain_text("Start")
    expect(page.locator('[data-server=""]')).to_have_count(0)
    assert cluster.jobs("student1") == []

    cluster.fill()
    job = hub.submit("student1")
    page.evaluate(RETURN_TO_TAB)
    expect(stop).to_be_visible()
    cluster.run("scancel", job)
    cluster.clock.advance(10)
    expect(page.locator("[data-ended]")).to_contain_text("cancelled")
    expect(stop).to_have_count(0)
    expect(page.get_by_label("server name")).to_have_value("half typed")
