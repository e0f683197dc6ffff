"""Who may share a folder as a data set, and with whom."""

from gpudesk.runtime.published import published

SERVICES = ["worker"]


def test_a_data_set_is_its_owners_to_share_read_only_and_to_withdraw(cluster):
    def can(user, script):
        return not cluster.shell(user, script).returncode

    assert (
        cluster.ask_worker("create-project", "faculty1", name="lab", title="P", members="student6").status
        == 200
    )
    assert can("faculty1", "mkdir projects/lab/scans; touch projects/lab/scans/one")
    folder = f"{cluster.site.storage.shared}/projects/lab/scans"
    scans = {"name": "scans", "folder": folder, "description": "Scans", "groups": "project-lab"}
    cluster.check_access("register-data-set", ["faculty1"], ["student6", "faculty2", "instructor1"], **scans)
    assert [can("student6", "cat scans/one"), can("student6", "echo >>scans/one")] == [True, False]
    assert not can("student7", "cat scans/one")

    cluster.check_access("withdraw-data-set", ["faculty1"], ["student6", "faculty2"], name="scans")
    assert not can("student6", "cat projects/lab/scans/one")
    cluster.check_access("register-data-set", ["faculty1"], [], **scans)
    cluster.check_access("withdraw-data-set", ["admin1"], [], name="scans")


def test_a_second_hub_leaves_the_first_ones_shared_folder_alone(cluster):
    first = cluster.until(lambda: published(cluster.site).site)
    cluster.change_site(id="second", hub={"host": "second.test"})
    cluster.until(lambda: "a storage.shared of its own" in cluster.log("worker"))
    assert published(cluster.site).site == first
