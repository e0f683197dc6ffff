"""What the help desk asks of FreeIPA."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.forms import Form, Title
from gpudesk.features.people.leavers import list_leavers
from gpudesk.runtime.worker import Action, Actor, Worker
from gpudesk.runtime.worker_client import Answer


class Who(Form):
    who: Annotated[Title, Field(title="Login or e-mail address")]


async def find(worker: Worker, actor: Actor, form: Who) -> Answer:
    actor.require_admin()
    (account,) = await worker.accounts_of([form.who.lower()])
    return Answer(200, "", account.name)


ACTIONS = {"find-person": Action(find, writes=False), "list-leavers": Action(list_leavers, writes=False)}
