import pytest

from gpudesk.core.deployment import read_secret
from gpudesk.core.errors import Refusal


@pytest.fixture
def secret(tmp_path):
    def write(content, mode=0o600):
        (path := tmp_path / "secret").write_bytes(content)
        path.chmod(mode)
        return path

    return write


@pytest.mark.parametrize("content", [b"hunter 2", b"hunter 2\n", b"\xef\xbb\xbfhunter 2\r\n"])
@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_a_secret_is_read_as_any_editor_saves_it(secret, content, mode):
    assert read_secret(secret(content, mode)) == "hunter 2"


@pytest.mark.parametrize("mode", [0o644, 0o640, 0o604, 0o620])
def test_a_secret_that_others_can_get_at_is_refused(secret, mode):
    path = secret(b"hunter2", mode)
    with pytest.raises(Refusal, match=f"mode {mode:o} .* `chmod 600 {path}`") as refusal:
        read_secret(path)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n", "is empty"), (b"\xff\xfe", "not text"), (b"x" * 70_000, "larger than 64 KB")],
    ids=["empty", "binary", "large"],
)
def test_a_file_without_a_secret_is_refused(secret, content, cause):
    with pytest.raises(Refusal, match=cause):
        read_secret(secret(content))


def test_a_missing_secret_is_named(tmp_path):
    with pytest.raises(Refusal, match=f"Cannot read {tmp_path}/none: No such file"):
        read_secret(tmp_path / "none")
