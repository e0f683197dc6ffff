"""The pool's rules, its line and its driver, one case at a time."""

import asyncio
import json
import socket
import ssl
import threading
from datetime import UTC, datetime

import pytest
import tomli_w

from gpudesk.app import pages
from gpudesk.app.site import load_site
from gpudesk.core.database import events, outside_use
from gpudesk.core.errors import Refusal
from gpudesk.features.courses import store as courses
from gpudesk.features.pool import borrowing, expether
from gpudesk.features.pool import store as stored
from gpudesk.features.pool.checks import differences
from gpudesk.features.pool.expether import ExpEther, expether_of
from gpudesk.features.pool.fabric import SETTLE_SECONDS, FabricFailed
from gpudesk.features.pool.node_warnings import note_before_borrowing, note_on_loan
from gpudesk.features.pool.overview import overview
from gpudesk.features.pool.state import Loan
from gpudesk.policy.records import NO_RECORDS, Lab
from gpudesk_trial.guest import fabric
from gpudesk_trial.pool import cards_of
from support.pool import AT_REST, POOL, SALZBURG, World, site_with
from support.self_signed import self_signed


@pytest.fixture
def world():
    with World() as world:
        yield world


def states(world):
    return [loan.state for loan in world.books().loans.values()]


def test_a_site_without_a_pool_has_no_link_and_no_secret():
    plain, pooled = load_site("salzburg"), site_with()
    for site, user, groups, has_link in [
        (plain, "admin", ["gpudesk-admins"], False),
        (pooled, "admin", ["gpudesk-admins"], True),
        (pooled, "ada", ["faculty"], True),
        (pooled, "eve", ["faculty"], False),
        (site_with(approval={"approvers": ["board"]}), "eve", ["board"], True),
    ]:
        assert ("GPU pool" in pages.menu(site, user, groups, NO_RECORDS)["GPUs"]) == has_link
    assert pooled.secret_files().keys() - plain.secret_files() == {"pool.password_file"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"url": "https://me:secret@eem.test/eem"}, "pool.url: .* holds no password"),
        ({"url": "http://eem.test/eem", "ca_file": "/ca"}, "pool.ca_file: .* does not use HTTPS"),
        ({"max_gpu": 2}, 'pool.max_gpu: .* Did you mean "max_gpus"'),
        ({"nodes": {}}, r"pool.gpus.slurm1.node: \[pool.nodes\] lacks c2"),
        ({"nodes": {"c2": "f1"}}, "pool.nodes.c2: pool.gpus.free1.device has the same id"),
        ({"nodes": {"c2": "x", "c3": "y"}}, r"There is no \[nodes.c3\]"),
        ({"servers": {"c1": {"device": "x", "owners": ["ada"]}}}, "A Slurm node has this name"),
        ({"servers": {"lab": {"device": "x", "owners": ["Ada"]}}}, "owners.0: .* in lower case"),
        ({"gpus": {"g": {"device": "../x", "model": "m"}}}, "the id that the fabric lists"),
        ({"gpus": {"g": {"device": "x", "model": "m", "node": "c2"}}}, 'has 0 of the model "m"'),
        ({"approval": {"approvers": ["enrolled"]}}, "courses.students_group"),
    ],
)
def test_a_mistake_in_the_section_is_named(tmp_path, keys, said):
    (tmp_path / "site.toml").write_text(tomli_w.dumps(SALZBURG | {"pool": POOL | keys}))
    with pytest.raises(Refusal, match=said):
        load_site(str(tmp_path / "site.toml"))


@pytest.mark.parametrize(
    ("wish", "said"),
    [
        ({"gpus": 3}, "4 GPUs at a time, and ada has or waits for 2"),
        ({"hours": 9}, "8 hours at most"),
        ({"model": "a600"}, 'Did you mean "a6000"'),
        ({"model": "rtx2080ti", "gpus": 2}, "only 1 such GPU"),
    ],
)
def test_a_wish_beyond_the_limits_is_refused(world, wish, said):
    world.borrow("ada", gpus=2)
    with pytest.raises(Refusal, match=said):
        world.borrow("ada", **wish)
    assert states(world) == ["waiting"]


def test_two_small_loans_do_not_get_round_the_approval_and_nobody_approves_their_own():
    with World(approval={"above_gpus": 1}) as world:
        world.borrow("ada")
        second, third = (world.borrow("ada", reason="More scans") for _ in range(2))
        world.borrow("bob", gpus=2, actor="admin")
        world.work()
        assert states(world) == ["lent", "asked", "asked", "lent"]
        assert world.told("approver") == ["loan asked for"] * 2
        with pytest.raises(Refusal, match="Nobody decides their own"):
            world.db(borrowing.decide, second, "ada", True, "")
        world.db(borrowing.decide, second, "approver", False, "Not now")
        world.db(borrowing.decide, third, "approver", True, "")
        with pytest.raises(Refusal, match="does not wait for a decision"):
            world.db(borrowing.decide, second, "approver", True, "")
        world.work()
        assert states(world) == ["lent", "denied", "lent", "lent"]
        seen = overview(world.site, world.books(), "bob", [], is_admin=False)
        assert [loan["user"] for loan in seen["loans"]] == ["bob"]


def test_a_small_loan_does_not_overtake_a_large_one_unless_that_cannot_use_its_gpu(world):
    first = world.borrow("ada", gpus=2, model="a6000")
    world.work()
    world.borrow("bob", gpus=2, model="a6000")
    world.borrow("cy", model="a6000")
    world.borrow("cy", model="rtx2080ti")
    world.work()
    assert states(world) == ["lent", "waiting", "waiting", "lent"]
    world.give_back(first)
    world.work()
    assert states(world) == ["returned", "lent", "lent", "lent"]


def test_a_node_is_drained_only_while_no_other_gpu_will_do(world):
    world.jobs = 1
    first = world.borrow("ada", gpus=2)
    world.work()
    assert not world.drained_for
    world.borrow("bob")
    world.work()
    assert world.drained_for and states(world) == ["lent", "waiting"]
    world.give_back(first)
    world.work()
    assert not world.drained_for and states(world) == ["returned", "lent"]


def test_an_administrators_drain_outlasts_a_loan_and_their_resume_does_not(world):
    loan = world.borrow("ada", gpus=4)
    world.work()
    world.drained_for = ""
    world.work()
    assert world.drained_for
    world.drained_for = "a fan is broken"
    world.give_back(loan)
    world.work()
    assert (world.places(), world.drained_for) == (AT_REST, "a fan is broken")


def test_a_borrower_is_told_before_and_during_a_loan_that_takes_a_node_out(world):
    whole = "the whole node c2 (3 GPUs) out of service for everyone until it ends."

    def before(model):
        return note_before_borrowing(world.site, world.books(), model, "A6000")

    def notes():
        books = world.books()
        return [note_on_loan(world.site, books, loan) for loan in books.loans.values()]

    world.work()
    assert before("a6000").startswith(f"A loan of more than 1 A6000 now takes {whole}")
    assert before("rtx2080ti") == ""
    world.borrow("ada", model="a6000")
    world.wait(1)
    second = world.borrow("bob", model="a6000")
    assert notes() == ["", f"It may take {whole}"]
    world.work()
    assert notes() == ["", f"It takes {whole}"]
    assert whole in world.db(events.inbox, "bob")[0].text
    world.give_back(second)
    world.work()
    assert notes() == ["", ""]
    assert before("a6000").startswith(f"No A6000 is free, so a loan now takes {whole}")


def test_a_drain_that_slurm_refuses_is_shown_and_told(world):
    world.fates = ["refused"] * 40
    world.borrow("ada", gpus=4)
    world.work()
    assert "Access denied" in world.db(stored.trouble)
    assert (world.told("admin"), world.places()) == (["pool"], AT_REST)


def test_a_lab_keeps_its_node(world):
    world.db(courses.add_labs, [Lab("ml", int(world.now) + 5400, int(world.now) + 9000, "a6000", ("c2",))])
    loan = world.borrow("ada", gpus=3, hours=2)
    world.work()
    assert (world.loan(loan).note, world.drained_for) == ("A course's lab needs the GPUs first.", "")
    world.work_after(9000)
    assert states(world) == ["lent"]


@pytest.mark.parametrize(("outage", "lasts"), [(2700, 3600), (7200, 8100)])
def test_the_warning_comes_a_quarter_of_an_hour_before_the_detach_even_after_an_outage(world, outage, lasts):
    world.borrow("ada", gpus=2)
    world.work()
    world.work_after(outage)
    world.work_after(899)
    assert world.told("ada") == ["loan started", "loan ends soon"]
    assert world.places() == AT_REST | {"free1": "ada", "free2": "ada"}
    world.work_after(1)
    assert (world.told("ada")[-1], world.places()) == ("loan ended", AT_REST)
    uses = world.db(outside_use.between, 0, world.now)
    assert sorted((use.gpu, use.end - use.start) for use in uses) == [("a6000", lasts), ("rtx2080ti", lasts)]


def test_a_gpu_whose_attach_timed_out_goes_to_nobody_else_until_the_request_can_no_longer_arrive(world):
    world.fates = ["done", "late"]
    first = world.borrow("ada", model="rtx2080ti")
    world.work()
    world.give_back(first)
    world.borrow("bob", model="rtx2080ti")
    world.work_after(SETTLE_SECONDS - 2)
    assert world.places() == AT_REST
    world.wait(1)
    assert world.places()["free2"] == "ada"
    world.work()
    assert (world.places()["free2"], states(world)) == ("bob", ["withdrawn", "lent"])


def test_a_loan_is_given_up_after_three_failed_attaches_and_keeps_no_gpu(world):
    world.borrow("ada", gpus=4)
    while "ada" not in world.places().values():
        assert world.round()
    world.fates = ["ignored"] * 3
    for _ in range(4):
        world.work_after(SETTLE_SECONDS)
    assert (states(world), world.places()) == (["failed"], AT_REST)
    assert {"GPU stuck", "loan failed"} == set(world.told("admin"))


@pytest.mark.parametrize(
    ("card", "note"),
    [({"power_status": "off"}, "switched off"), ({"max_eeio_count": "1"}, "takes 1 devices at most")],
)
def test_a_server_that_is_not_ready_holds_nobody_up(world, card, note):
    world.manager.cards["ada-card"] |= card
    loan = world.borrow("ada", gpus=4)
    world.borrow("bob", gpus=4)
    world.work()
    assert note in world.loan(loan).note and states(world) == ["waiting", "lent"]


def test_a_gpu_that_was_moved_by_hand_is_taken_back_after_a_warning(world):
    world.move_by_hand("slurm1", "ada")
    world.work()
    world.work_after(899)
    assert world.drained_for and (world.told("ada"), world.places()["slurm1"]) == (["GPU recalled"], "ada")
    world.work_after(1)
    assert (world.places(), world.drained_for) == (AT_REST, "")


@pytest.mark.parametrize("jobs", [0, 1])
def test_a_loan_that_is_newer_than_the_restored_backup_leaves_no_gpu_out_and_no_node_drained(world, jobs):
    backup, world.jobs = world.memory.serialize(), jobs
    world.borrow("ada", gpus=4)
    world.work()
    world.memory.deserialize(backup)
    world.restart()
    world.work()
    assert world.told("ada") == ([] if jobs else ["GPU recalled"] * 4)
    world.work_after(900)
    assert (world.places(), world.drained_for) == (AT_REST, "")


def test_a_gpu_on_a_stranger_is_left_alone_and_doctor_names_it(world):
    world.manager.cards["other-card"] = fabric.host_card("other-card")
    world.move_by_hand("free2", "other")
    world.manager.cards["f1"]["pcie_class_code"] = "0x010802"
    world.manager.cards["s1"]["notification_status0"] = ["down", "down"]
    del world.manager.cards["s2"]
    loan = world.borrow("ada")
    world.work_after(86400)
    assert "working order" in world.loan(loan).note and world.manager.cards["f2"]["group_id"] != fabric.FREE
    topology = world.runner.run(world.reconciler.fabric.topology())
    assert [verdict.message for verdict in differences(world.site.pool, topology)] == [
        "The fabric lacks the GPUs slurm2.",
        "Not ready: free1 (the fabric says that it is not a GPU), slurm1 (its link is down).",
        "On a host that the site file does not give them: free2.",
    ]


def test_the_books_are_read_as_they_were_saved(engine):
    pool = site_with().pool
    loan = Loan("ada", "", "ada", "ada-card", 1, "", 60, "李", "waiting", datetime.now(UTC).timestamp())
    with engine.begin() as connection:
        borrowing.borrow(connection, pool, loan, "ada", set())
        assert stored.read(connection).loans == {loan.id: loan}
        assert borrowing.give_back(connection, pool, None, "ada", is_admin=False).state == "withdrawn"
        assert not stored.read(connection).loans and stored.read(connection, with_finished=True).loans
        stored.forget_loans(connection, days=-1)
        assert not stored.read(connection, with_finished=True).loans


def write(path, content):
    path.write_text(content)
    path.chmod(0o600)
    return str(path)


def test_the_driver_over_https_with_the_right_and_the_wrong_password_and_authority(tmp_path):
    certificate, key = self_signed(1, "localhost")
    authority, password = write(tmp_path / "crt", certificate), write(tmp_path / "password", "pä:ss")
    write(tmp_path / "state", json.dumps({"login": "gpudesk:pä:ss", "cards": cards_of(site_with().pool)}))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(authority, write(tmp_path / "key", key))
    server = fabric.server(0, tmp_path / "state")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    keys = {"url": f"https://localhost:{server.server_port}/eem", "password_file": password}
    driver = expether_of(site_with(**keys, ca_file=authority).pool)
    try:
        asyncio.run(driver.attach("f1", "ada-card"))
        asyncio.run(driver.detach("s1"))
        hosts = {name: device.host for name, device in asyncio.run(driver.topology()).devices.items()}
        assert hosts == {"f1": "ada-card", "f2": None, "s1": None, "s2": "c2-card"}
        with pytest.raises(FabricFailed, match=r"No such resource \(code 40400\)"):
            asyncio.run(driver.detach("none"))
        with pytest.raises(FabricFailed, match="certificate"):
            asyncio.run(expether_of(site_with(**keys).pool).topology())
        write(tmp_path / "password", "wrong")
        with pytest.raises(FabricFailed, match="does not accept gpudesk's password"):
            asyncio.run(driver.topology())
    finally:
        server.shutdown()
        server.server_close()


def test_a_manager_that_never_answers_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(expether, "ANSWER_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/eem"
        pool = site_with(url=url, password_file=write(tmp_path / "password", "secret")).pool
        with pytest.raises(FabricFailed, match="no answer in"):
            asyncio.run(expether_of(pool).topology())


def test_a_manager_with_only_the_plain_lists_is_understood_and_another_server_is_not():
    lists = {
        "devices?status=eesv": [{"id": "h", "group_id": "7", "max_eeio_count": "8"}],
        "devices?status=eeio": [{"id": "g", "group_id": "7", "pcie_class_code": "0x3"}],
    }

    async def plain(method, path, body):
        return (200, json.dumps({"devices": lists[path]}).encode()) if path in lists else (404, b"")

    async def another(method, path, body):
        return 200, b"<html>"

    assert asyncio.run(ExpEther(plain).topology()) == ({"g": ("h", "")}, {"h": (8, "")})
    with pytest.raises(FabricFailed, match="leads to ExpEther Manager"):
        asyncio.run(ExpEther(another).topology())
