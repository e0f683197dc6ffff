"""Has Slurm hear at once of what people's pods hold."""

from gpudesk.core.forms import Form
from gpudesk.runtime.slurm_accounts import reconcile_accounts
from gpudesk.runtime.worker import Action, Actor, Worker


async def follow_pods(worker: Worker, actor: Actor, form: Form) -> str:
    await reconcile_accounts(worker)
    return ""


ACTIONS = {"follow-pods": Action(follow_pods, asked_by="services")}
