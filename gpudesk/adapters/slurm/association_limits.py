"""The terms on which a site's own accounts, QOS and partitions let someone run a job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.partitions import Partition

Numbers = Mapping[str, int]
"""Like {"MaxWall": 480, "MaxTRES gres/gpu": 1}, in minutes and MB."""
NO_LIMITS: Numbers = {}


class Qos(NamedTuple):
    flags: frozenset[str] = frozenset()
    limits: Numbers = NO_LIMITS


class Association(NamedTuple):
    account: str
    partition: str = ""
    qos: tuple[str, ...] = ()
    default_qos: str = ""
    limits: Numbers = NO_LIMITS


class Cap(NamedTuple):
    """A limit, and which of a person's jobs count toward it."""

    most: int
    qos: str = ""
    account: str = ""
    partitions: frozenset[str] = frozenset()
    model: str = ""

    def counts(self, job: Job) -> bool:
        return (
            self.qos in ("", job.qos)
            and self.account in ("", job.account)
            and self.model in ("", job.gpu_model.lower())
            and not (self.partitions and self.partitions.isdisjoint(job.partitions))
        )


class JobLimits(NamedTuple):
    """None is no limit. An empty account or QOS is whichever Slurm picks."""

    account: str = ""
    qos: str = ""
    minutes: int | None = None
    cpus: int | None = None
    memory_mb: int | None = None
    gpus: int | None = None
    """These four are for one job."""
    gpus_at_once: Cap | None = None
    jobs_at_once: Cap | None = None


@dataclass(frozen=True)
class SiteAccounting:
    partitions: Mapping[str, Partition]
    qos: Mapping[str, Qos] = field(default_factory=dict)
    associations: Mapping[str, Sequence[Association]] = field(default_factory=dict)
    """By user, the default account first. Empty where Slurm enforces none, or hides them."""
    parents: Mapping[str, str] = field(default_factory=dict)
    enforces_limits: bool = True
    hides_partitions: bool = False
    admits_by_parent: bool = True

    def partition(self, name: str) -> Partition | None:
        """A hidden one counts as open. If it is not, sbatch says so."""
        return Partition(name) if self.hides_partitions else self.partitions.get(name)

    def terms(
        self, user: str, partition: str, model: str, account: str = "", qos: str = ""
    ) -> JobLimits | None:
        """Under the first account and QOS that the partition takes. None if Slurm would refuse every one."""
        if not (where := self.partition(partition)):
            return None
        if user not in self.associations:
            return self._under(where, Association(account), qos, model)
        own = self.associations[user]
        particular = {each.account for each in own if each.partition == partition.lower()}
        for association in own:
            if (
                association.partition == (partition.lower() if association.account in particular else "")
                and account.lower() in ("", association.account)
                and where.accounts.admits(*self.with_parents(association.account))
            ):
                default = association.default_qos or "normal"
                for name in sorted(association.qos, key=lambda name: name != default):
                    if qos.lower() in ("", name) and where.job_qos.admits(name):
                        return self._under(where, association, name, model)
        return None

    def may_hide_limits_of(self, user: str) -> bool:
        """As PrivateData does, which is not the same as having none."""
        return self.hides_partitions or (self.enforces_limits and user not in self.associations)

    def with_parents(self, account: str) -> Iterator[str]:
        """The names by which a partition admits it."""
        while account:
            yield account
            account = self.parents.get(account, "") if self.admits_by_parent else ""

    def _under(self, where: Partition, association: Association, qos: str, model: str) -> JobLimits:
        own = self.qos.get(qos.lower(), Qos())
        sharing = frozenset(name for name, other in self.partitions.items() if other.qos == where.qos)
        levels = [
            (self.qos.get(where.qos, Qos()).limits, Cap(0, partitions=sharing)),
            (own.limits, Cap(0, qos=qos.lower())),
        ][:: -1 if "OverPartQOS" in own.flags else 1]
        levels.append((association.limits, Cap(0, account=association.account)))

        def first(*keys: str) -> list[Cap]:
            """For each key, the first level that sets it wins, even over a tighter one."""
            found = (
                [
                    scope._replace(most=limits[key], model=key.partition(":")[2])
                    for limits, scope in levels
                    if key in limits and self.enforces_limits
                ]
                for key in keys
            )
            return [caps[0] for caps in found if caps]

        def at_once(*resources: str) -> list[Cap]:
            return first(*(f"{kind} {each}" for kind in ("MaxTRESPU", "GrpTRES") for each in resources))

        def for_a_job(also: int | None, *resources: str) -> int | None:
            keys = (f"{kind} {each}" for kind in ("MaxTRES", "MaxTRESPerNode") for each in resources)
            return _least(also, *(cap.most for cap in (*first(*keys), *at_once(*resources))))

        gpus = ("gres/gpu", f"gres/gpu:{model.lower()}")
        longest = None if "PartitionTimeLimit" in own.flags else where.minutes
        return JobLimits(
            association.account,
            qos,
            minutes=_least(longest, *(cap.most for cap in first("MaxWall"))),
            cpus=for_a_job(where.most_cpus, "cpu"),
            memory_mb=for_a_job(where.most_memory_mb, "mem"),
            gpus=for_a_job(None, *gpus),
            gpus_at_once=min(at_once(*gpus), key=lambda cap: cap.most, default=None),
            jobs_at_once=min(first("MaxJobs", "GrpJobs"), key=lambda cap: cap.most, default=None),
        )


def _least(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
