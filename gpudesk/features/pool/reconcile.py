"""Brings the records in line with the site file, and with where the fabric says that each GPU is."""

from gpudesk.core.durations import local
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.pool.fabric import Topology
from gpudesk.features.pool.settings import Pool
from gpudesk.features.pool.state import OPEN, Gpu, PoolState

UNLISTED = "the fabric does not list it"


def home_of(pool: Pool, gpu: Gpu) -> str | None:
    return pool.nodes.get(gpu.node)


def is_home(pool: Pool, gpu: Gpu) -> bool:
    """Or gone for good: taken out of the fabric, and out of the site file."""
    if gpu.problem == UNLISTED:
        return not is_registered(pool, gpu)
    return not (gpu.loan or gpu.settles_at) and gpu.host == home_of(pool, gpu)


def is_registered(pool: Pool, gpu: Gpu) -> bool:
    return any(entry.device == gpu.device for entry in pool.gpus.values())


def follow_fabric(site: BaseSite, pool: Pool, state: PoolState, topology: Topology, now: float) -> None:
    """`now` is from before the fabric was asked, so that no request can arrive unseen and yet count as lost."""
    _follow_site_file(pool, state)
    for gpu in state.gpus.values():
        problem = UNLISTED
        if device := topology.devices.get(gpu.device):
            loan = state.loan_of(gpu)
            borrower_host = loan and loan.state == "lent" and loan.host
            is_surprise = device.host not in (gpu.host, gpu.moving_to, borrower_host)
            if device.host != gpu.host:
                gpu.host, gpu.recall_at = device.host, 0
            _settle(pool, state, gpu, now)
            _leave_loan(state, gpu)
            _recall_stray(site, pool, state, gpu, is_surprise, now)
            problem = device.problem or _misplacement(pool, gpu)
        if problem != gpu.problem:
            gpu.problem = problem
            text = f"The pool's GPU {gpu.name} " + (f"cannot be lent: {problem}." if problem else "is back.")
            borrower = [loan.user] if (loan := state.loan_of(gpu)) and loan.state == "lent" else []
            state.notify("pool GPU", text, borrower, is_for_admins=bool(problem))


def _follow_site_file(pool: Pool, state: PoolState) -> None:
    """A GPU that is out keeps its old entry until it is back, so that its node is not forgotten."""
    for name, entry in pool.gpus.items():
        gpu = state.gpus.setdefault(entry.device, Gpu(entry.device, name, entry.model, entry.node or ""))
        if not gpu.is_out:
            gpu.name, gpu.model, gpu.node = name, entry.model, entry.node or ""
    for gpu in list(state.gpus.values()):
        if not is_registered(pool, gpu) and not gpu.is_out:
            del state.gpus[gpu.device]


def _settle(pool: Pool, state: PoolState, gpu: Gpu, now: float) -> None:
    if not gpu.settles_at:
        return
    if gpu.host == gpu.moving_to:
        where = f"attached to {pool.hosts.get(gpu.host, gpu.host)}" if gpu.host else "detached"
        state.notify("GPU moved", f"The pool's GPU {gpu.name} is {where}.")
    elif now >= gpu.settles_at:
        if not gpu.has_just_failed(now):
            text = f"The fabric has not moved the pool's GPU {gpu.name} as asked. The worker's log says more."
            state.notify("GPU stuck", text, is_for_admins=True)
        gpu.failed_at = now
        for loan in state.in_state("waiting"):
            loan.failures += loan.id == gpu.loan or loan.host == gpu.moving_to
    else:
        return
    gpu.moving_to, gpu.settles_at = None, 0


def _leave_loan(state: PoolState, gpu: Gpu) -> None:
    loan = state.loan_of(gpu)
    if not loan or (loan.state not in OPEN and not gpu.settles_at and gpu.host != loan.host):
        gpu.loan = None


def _recall_stray(
    site: BaseSite, pool: Pool, state: PoolState, gpu: Gpu, is_surprise: bool, now: float
) -> None:
    """Someone has moved it by hand, or the database has come from a backup."""
    server = next((name for name, each in pool.servers.items() if each.device == gpu.host), None)
    if not server or now >= gpu.recall_at:
        gpu.recall_at = 0
    if gpu.host == home_of(pool, gpu) or (gpu.is_out and not (server and is_surprise)):
        return
    gpu.is_out = bool(server) or gpu.host is None
    if server:
        gpu.recall_at = now + pool.warning_minutes * 60
        text = (
            f"{server} has the pool's GPU {gpu.name} without a loan. "
            f"It is detached at {local(site.zone, gpu.recall_at)}. Stop the programs that use it."
        )
        state.notify("GPU recalled", text, pool.owners_of(server), is_for_admins=True)


def _misplacement(pool: Pool, gpu: Gpu) -> str:
    """gpudesk takes no GPU from a host whose work it can neither see end nor warn."""
    if gpu.host in (None, home_of(pool, gpu)) or (gpu.is_out and gpu.host not in pool.nodes.values()):
        return ""
    return f"it is attached to {pool.hosts.get(gpu.host or '', gpu.host)}, where gpudesk did not put it"
