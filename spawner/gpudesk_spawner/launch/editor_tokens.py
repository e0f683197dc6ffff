"""The token by which an editor on the user's own computer reaches one notebook."""

from typing import Any

from gpudesk_spawner import hub_internals


def _note(spawner: Any) -> str:
    return f"My editor, for {spawner.user.name}/{spawner.name}"


def of(spawner: Any) -> list[Any]:
    return [token for token in spawner.user.api_tokens if token.note == _note(spawner)]


def new(spawner: Any) -> str:
    return hub_internals.new_access_token(spawner, _note(spawner))


def revoke(spawner: Any) -> None:
    for token in of(spawner):
        spawner.user.db.delete(token)
    spawner.user.db.commit()
