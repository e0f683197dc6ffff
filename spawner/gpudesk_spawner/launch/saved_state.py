"""What a spawner keeps in the hub's database, under the key "gpudesk"."""

from dataclasses import asdict
from typing import Annotated, Any, Self

from pydantic import BaseModel, PlainSerializer, PlainValidator

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.storage.images import Image
from gpudesk_spawner.launch.notebook import Launch, Notebook
from gpudesk_spawner.launch.states import STATES, Ended, State

KEY = "gpudesk"
FORMAT = 1


def _read_state(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    return STATES[saved["state"]](**{key: value for key, value in saved.items() if key != "state"})


# pydantic would write a named tuple as a list.
AS_OBJECT = PlainSerializer(lambda value: value._asdict())
# Without nodes to exclude, the last release can still read it.
AS_RESOURCES = PlainSerializer(
    lambda value: {k: v for k, v in value._asdict().items() if v or k != "exclude"}
)
READ_STATE = PlainValidator(_read_state)
WRITE_STATE = PlainSerializer(lambda state: {"state": state.name, **asdict(state)})


class SavedNotebook(BaseModel):
    """The fields of a `Launch` but its user, and the notebook's state."""

    tag: Annotated[Tag, AS_OBJECT]
    uid: int | None
    profile: str | None
    resources: Annotated[Resources, AS_RESOURCES] | None
    home_is_full: bool
    image: Annotated[Image, AS_OBJECT] | None
    data: dict[str, str] = {}
    modules: tuple[str, ...] = ()
    environment: str = ""
    life: Annotated[State, READ_STATE, WRITE_STATE]

    @classmethod
    def of(cls, notebook: Notebook) -> Self:
        launch = vars(notebook.launch).items()
        fields = {
            name: value for name, value in launch if value or name not in ("data", "modules", "environment")
        }
        return cls(**fields, life=notebook.state)

    def launch_of(self, user: str) -> Launch:
        return Launch(user=user, **{name: value for name, value in self if name != "life"})


class SavedSpawner(BaseModel):
    """A spawner sets `notebook`, which is a Slurm job's, or `pod`. What is not set is not written."""

    format: int = FORMAT
    notebook: SavedNotebook | None = None
    pod: SavedNotebook | None = None
    ended: Annotated[Ended, READ_STATE, WRITE_STATE] | None = None

    @classmethod
    def read(cls, spawner_state: dict[str, Any] | None) -> Self:
        return cls.model_validate((spawner_state or {}).get(KEY, {}))

    def write(self) -> dict[str, Any]:
        return {KEY: {"format": self.format, **self.model_dump(exclude_unset=True)}}


def saved_ending(spawner_state: dict[str, Any] | None) -> Ended | None:
    return SavedSpawner.read(spawner_state).ended
