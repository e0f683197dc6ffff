import secrets

import pytest


@pytest.fixture
def shell(trial):
    """Runs a line as a user, in a folder of the test's own."""
    folder, users = f"test-{secrets.token_hex(3)}", set()

    def shell(user, line, stdin=""):
        users.add(user)
        return trial.attempt("sh", "-c", f"mkdir -p {folder}; cd {folder}; {line}", user=user, stdin=stdin)

    yield shell
    trial.run("rm", "-rf", *(f"/home/{user}/{folder}" for user in users))
