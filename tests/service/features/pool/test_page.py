"""The GPU pool's page in a browser."""

from playwright.sync_api import expect

from support.browser import look, send_thrice

WHOLE_NODE = "the whole node c2 (3 GPUs) out of service for everyone"
PAGE = "/services/gpudesk/pool"


def test_an_owner_borrows_in_the_browser_and_the_next_waits_for_approval_and_their_turn(
    cluster, hub, fabric, visit
):
    owner = visit("faculty1")
    page = owner.page
    owner.go_to("GPU pool")
    expect(page.locator("[data-node-note]")).to_contain_text(f"more than 2 GPUs now takes {WHOLE_NODE}")
    page.get_by_label("GPUs", exact=True).fill("2")
    page.get_by_label("Hours").fill("30")
    page.get_by_role("button", name="Borrow").click()
    expect(page.get_by_role("alert")).to_contain_text("This loan needs an approval")
    page.evaluate("""new Promise((resolve) => {
        live.addEventListener("refreshed", () => resolve());
        live.dispatchEvent(new Event("outdated"));
    })""")
    expect(page.get_by_label("Hours")).to_have_value("30")
    page.get_by_label("Hours").fill("3")
    page.get_by_role("button", name="Borrow").click()
    expect(page.locator("[data-loan]")).to_contain_text("gpu1, gpu2 until")
    assert fabric.places() == {"gpu1": "server1", "gpu2": "server1", "gpu3": "c2"}
    look(owner, "pool-owner")
    first = page.locator("[data-loan]").get_attribute("data-loan")

    wish = {"gpus": 2, "hours": 30, "reason": "<b>MRI</b> scans"}
    assert hub.act("faculty2", "pool", "borrow", **wish, server="server1")[0] == 403
    assert hub.act("faculty2", "pool", "borrow", **wish) == (303, "")
    ((second,),) = cluster.sql("SELECT id FROM pool_loans WHERE user = 'faculty2'")
    assert hub.act("faculty2", "pool", "approve-loan", loan=second)[0] == 403
    assert "no open loan" in hub.act("faculty2", "pool", "return-loan", loan=first)[1]
    assert "MRI" not in hub.page("faculty1", "pool").text
    assert hub.page("student1", "pool").status_code == hub.act("student1", "pool", "borrow", **wish)[0] == 403
    assert PAGE not in hub.page("student1", "messages").text

    admin = visit("admin1")
    admin.open(PAGE)
    row = admin.page.locator(f'[data-loan="{second}"]')
    expect(row).to_contain_text("Reason: <b>MRI</b> scans")
    expect(row).to_contain_text(f"It may take {WHOLE_NODE}")
    look(admin, "pool-admin")
    row.get_by_role("button", name="Approve").click()
    expect(row).to_contain_text("Place 1 in line. Too few GPUs are free.")

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Return").click()
    expect(page.get_by_role("status")).to_contain_text(f"Loan {first} is returned")
    cluster.until(lambda: list(fabric.places().values()).count("server2") == 2)
    cluster.until(lambda: f"as loan {second}" in hub.page("faculty2", "messages").text)
    assert "server1" not in fabric.places().values()


def test_a_double_click_and_a_reload_make_one_loan_and_a_fresh_form_another(cluster, visit):
    owner = visit("faculty1")
    owner.open(PAGE)
    page, borrow = owner.page, owner.page.get_by_role("button", name="Borrow")
    assert send_thrice(borrow) == [("redirect", "")] * 3
    borrow.dblclick()
    expect(page.get_by_role("status")).to_contain_text("starts as soon as")
    page.reload()
    assert cluster.sql("SELECT count(*) FROM pool_loans") == [(1,)]
    # So slow that the second half meets the next page.
    borrow.click()
    expect(page.locator("[data-loan]")).to_have_count(2)
    borrow.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("[data-loan]", has_text="until")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)
