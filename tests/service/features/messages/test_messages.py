"""Messages are their recipient's, and their mail outlasts an outage."""

import pytest

SERVICES = ["worker"]


@pytest.fixture
def tell(cluster):
    def tell(user):
        job = cluster.sbatch(user, "--gres=gpu:1")
        assert cluster.ask_worker("stop-job", job=job).status == 200

    return tell


def test_opening_the_page_marks_only_ones_own_as_read(cluster, hub, tell):
    tell("student1"), tell("student2")
    page = hub.page("student2", "messages").text
    assert "of student2" in page and "of student1" not in page
    unread = "SELECT recipient FROM messages WHERE NOT is_read"
    assert cluster.sql(unread) == [("student1",)]
    cluster.check_access("mark-read", ["student2", "admin1"], [], up_to=99)
    assert cluster.sql(unread) == [("student1",)]


def test_mail_waits_for_its_server_and_one_bad_address_holds_up_no_other(cluster, tell):
    with cluster.mail.refusing("student1", "No such mailbox"):
        with cluster.mail.down():
            tell("student1"), tell("student2")
            cluster.clock.advance(minutes=10)
        assert cluster.mail.messages == []
        cluster.clock.advance(minutes=1)
    cluster.clock.advance(minutes=1)
    assert [message["To"] for message in cluster.mail.messages] == ["student2@cluster.test"]
