"""A made-up cluster with accounts of its own, in the words of Slurm's commands."""

from gpudesk.adapters.slurm import command

SETTINGS = """\
ClusterName = Big_Iron
AccountingStorageEnforce = associations,limits,qos,safe
PriorityType = priority/multifactor
PriorityUsageResetPeriod = MONTHLY
PrivateData = none
"""
NODES = """\
DGX-1|GPU|128|1031000|gpu:A100-SXM4-80GB:8(S:0-1)
DGX-1|Long|128|1031000|gpu:A100-SXM4-80GB:8(S:0-1)
DGX-1|debug|128|1031000|gpu:A100-SXM4-80GB:8(S:0-1)
mixed|GPU|32|128000|gpu:tesla_t4:2,gpu:v100:2
old1|old|8|31000|gpu:2
old2|old|16|64000|gpu:2
plain|batch|64|256000|(null)
plain|secret|64|256000|(null)
"""
PARTITIONS = """\
PartitionName=GPU AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL Default=NO QoS=gpupart MaxTime=2-00:00:00 State=UP
PartitionName=Long AllowGroups=ALL AllowAccounts=Science AllowQos=long QoS=N/A MaxTime=7-00:00:00 State=UP
PartitionName=debug AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL QoS=N/A MaxTime=00:30:00 State=UP
PartitionName=old AllowGroups=ALL DenyAccounts=physics QoS=N/A MaxTime=UNLIMITED JobDefaults=DefCpuPerGPU=2
PartitionName=batch AllowGroups=ALL AllowAccounts=ALL Default=YES QoS=N/A MaxTime=1-00:00:00 State=UP
PartitionName=secret AllowGroups=staff Hidden=YES QoS=N/A MaxTime=UNLIMITED State=UP
PartitionName=empty AllowGroups=ALL QoS=N/A MaxTime=UNLIMITED Nodes=(null) State=UP
"""
ASSOCIATIONS = """\
||root||normal|||||||
root||root||normal|||||||
|root|science||normal|||||||
|science|physics||long,normal|||||||
|root|class||taught|||||||
ana||class||taught||04:00:00|5||||
ana||physics||long,normal|||||||
bo||class||taught||04:00:00|5||||
cy||class||taught||04:00:00|5||||
cy||class|old|taught||02:00:00|5||||gres/gpu=0
"""
QOS = """\
normal||||||
long|PartitionTimeLimit|14-00:00:00||||
gpupart||||||gres/gpu=4
taught|DenyOnLimit||1|cpu=6,mem=1.50T||gres/gpu=1
"""
SHARES = """\
root|||gres/gpu=900
 science||gres/gpu=6000|gres/gpu=600
  physics|||gres/gpu=600
   physics|ana||gres/gpu=60
 class|||gres/gpu=300
  class|bo|billing=5000|billing=9000,gres/gpu=120
"""


def play(monkeypatch, **changes):
    """An answer of None is a command that fails."""
    answers = {"config": SETTINGS, "sinfo": NODES, "partition": PARTITIONS, "association": ASSOCIATIONS}
    answers |= {"user": "ana|physics\nbo|class\ncy|class\n", "qos": QOS, "sshare": SHARES, **changes}

    async def run(*words, **_):
        if (answer := next(answers[word] for word in words if word in answers)) is None:
            raise command.NoAnswer(f"{words[0]} failed")
        return answer

    monkeypatch.setattr(command, "run", run)
