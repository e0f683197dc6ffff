import pytest

from gpudesk.core.files import replacing


def test_two_writers_have_private_drafts_and_the_last_to_finish_wins(tmp_path):
    (file := tmp_path / "token").write_text("old")
    with replacing(file, 0o600) as first:
        first.write_text("first")
        assert (first.stat().st_mode & 0o777, file.read_text()) == (0o600, "old")
        with replacing(file) as second:
            second.write_text("second")
        assert file.read_text() == "second"
    assert (file.read_text(), list(tmp_path.iterdir())) == ("first", [file])


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path):
    (file := tmp_path / "token").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(file) as draft:
        draft.write_text("ne")
        raise OSError("The disk is full")
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])
