"""Jobs and nodes by the names of the columns of squeue, sinfo and sacct, spelled as Slurm 24.11 prints them."""

from support.fakes.slurm_controller import in_use


def formatted(row, columns):
    """For `--Format`, in which what follows a colon is printed after the value."""
    return "".join(f"{row[name]}{after}" for name, _, after in (c.partition(":") for c in columns.split(",")))


def billing(site, job):
    return job.count * 1000 // (site.gpus[job.given_model].shares if job.kind == "shard" else 1)


def _tres(job):
    model = job.given_model or job.model
    gres = [f"gres/{job.kind}:{model}={job.count}"] * bool(model) + [f"gres/{job.kind}={job.count}"]
    return ",".join([f"cpu={job.cpus}", *(gres if job.count else []), f"mem={job.memory_mb}M", "node=1"])


def _duration(minutes):
    days, hours = divmod(minutes // 60, 24)
    return f"{f'{days}-{hours:02}:' if days else f'{hours}:' if hours else ''}{minutes % 60:02}:00"


def squeue_row(job, priority):
    asked = ":".join(filter(None, [f"gres/{job.kind}", job.model, str(job.count)])) if job.count else "N/A"
    return {
        **dict.fromkeys(["tres-per-job", "tres-per-task", "tres-per-socket", "PreemptTime"], "N/A"),
        **{"JobArrayID": job.id, "UserID": job.uid, "State": job.state, "Reason": job.reason},
        **{"Partition": job.partition, "Account": job.account, "QOS": job.qos, "PriorityLong": priority},
        **{"SubmitTime": job.submit, "StartTime": job.start or "N/A", "EndTime": job.end or "N/A"},
        **{"TimeLimit": _duration(job.minutes), "BatchHost": job.node or "n/a", "NodeList": job.node},
        **{"RestartCnt": job.restarts, "exit_code": f"{job.exit_code}:{job.signal}", "NumNodes": 1},
        **{"tres-alloc": _tres(job), "tres-per-node": asked, "Comment": job.comment or "(null)"},
        **{"ReqNodes": job.required_node, "OverSubscribe": "OK", "Nice": job.nice, "BatchFlag": 1},
        **{"Requeue": int(job.may_requeue), "Reservation": job.reservation or "(null)"},
    }


def sacct_row(job, now):
    end = job.end if job.has_ended else None
    return {
        **{"JobIDRaw": job.id, "User": job.user, "UID": job.uid, "Account": job.account},
        **{"Partition": job.partition, "State": job.state.replace("CANCELLED", "CANCELLED by 0")},
        **{"ExitCode": f"{job.exit_code}:{job.signal}", "AllocTRES": _tres(job) if job.start else ""},
        **{
            "Submit": job.submit,
            "Eligible": job.eligible,
            "Start": job.start or "None",
            "End": end or "Unknown",
        },
        **{"ElapsedRaw": (end or now) - job.start if job.start else 0, "Suspended": "00:00:00"},
        **{"TimelimitRaw": job.minutes, "JobName": job.name},
    }


def sinfo_row(site, node, partition, jobs):
    cpus, present, used = sum(job.cpus for job in jobs), [], []
    for model, count in node.gpus.items():
        whole, shards = in_use(jobs, model)
        present.append(f"gpu:{model}:{count}")
        used.append(f"gpu:{model}:{whole}(IDX:{f'0-{whole - 1}' if whole else 'N/A'})")
        if per_gpu := site.gpus[model].shares:
            each = (f"{max(0, min(per_gpu, shards - gpu * per_gpu))}/{per_gpu}" for gpu in range(count))
            present.append(f"shard:{model}:{count * per_gpu}")
            used.append(f"shard:{model}:{shards}({','.join(each)})")
    base = "down" if "down" in node.flags else "mixed" if jobs else "idle"
    return {
        **{"NodeList": node.name, "PartitionName": partition, "Reason": node.reason or "none"},
        **{"StateComplete": "+".join([base, *node.flags - {"down"}]), "CPUs": node.cpus},
        **{"Gres": ",".join(present) or "(null)", "GresUsed": ",".join(used) or "(null)"},
        **{"CPUsState": f"{cpus}/{node.cpus - cpus}/0/{node.cpus}", "Memory": node.memory_mb},
        "AllocMem": sum(job.memory_mb for job in jobs),
    }


def cluster_tres(site):
    amounts = {}
    for model, count in (item for node in site.nodes.values() for item in node.gpus.items()):
        for kind, each in (("gpu", 1), ("shard", site.gpus[model].shares)):
            for name in (f"gres/{kind}:{model}", f"gres/{kind}") if each else ():
                amounts[name] = amounts.get(name, 0) + count * each
    return ",".join(f"{name}={amount}" for name, amount in amounts.items())
