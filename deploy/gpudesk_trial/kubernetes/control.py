"""Kubernetes' control plane, on a machine of its own. It starts empty whenever the trial starts."""

import base64
import json
import shutil
import subprocess
import time
from collections.abc import Callable

from gpudesk.core.errors import Refusal
from gpudesk_trial.kubernetes.software import PROGRAMS
from gpudesk_trial.layout import inside, write
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE, Machine

CONTROL = Machine("kubernetes", 120)
SERVER = f"https://{CONTROL.full_name}:6443"
# By their names for `gpudesk trial start`, in the order in which they start.
UNITS = {
    "etcd": "etcd",
    "kubernetes": "kube-apiserver",
    "kube-scheduler": "kube-scheduler",
    "kube-controller-manager": "kube-controller-manager",
}
KEYS = "/etc/kubernetes/trial"
ADMIN = "/root/.kube/config"
KUBECTL = "/usr/local/bin/kubectl"
WAIT_SECONDS = 120

AS_ADMIN = f"--kubeconfig={ADMIN} --leader-elect=false --secure-port=0"
API_SERVER = f"""
    --etcd-servers=http://127.0.0.1:2379 --advertise-address={CONTROL.address}
    --service-cluster-ip-range=10.89.0.0/24 --authorization-mode=Node,RBAC --client-ca-file={KEYS}/ca.crt
    --tls-cert-file={KEYS}/server.crt --tls-private-key-file={KEYS}/server.key
    --kubelet-client-certificate={KEYS}/admin.crt --kubelet-client-key={KEYS}/admin.key
    --kubelet-preferred-address-types=InternalIP --service-account-issuer={SERVER}
    --service-account-key-file={KEYS}/server.crt --service-account-signing-key-file={KEYS}/server.key
    --shutdown-send-retry-after"""
CONTROLLERS = f"""
    --root-ca-file={KEYS}/ca.crt --service-account-private-key-file={KEYS}/server.key
    --pvclaimbinder-sync-period=2s"""


def write_unit(name: str, command: str, listens_on: str | None = None) -> None:
    ready = f"X_ListensOn={listens_on}\n" if listens_on else ""
    unit = f"[Service]\nExecStart={' '.join(command.split())}\n{ready}"
    write(inside(f"/etc/systemd/system/{name}.service"), unit)


def boot() -> None:
    CONTROL.boot()
    CONTROL.plug_into(INTERFACE)
    forget()
    inside(KEYS).mkdir(0o700, parents=True)
    _certify("ca", "/CN=gpudesk-trial", "keyUsage=critical,keyCertSign")
    _sign("server", "/CN=kubernetes", f"subjectAltName=DNS:{CONTROL.full_name},IP:{CONTROL.address}")
    write(inside(ADMIN), kubeconfig_for("admin", "/O=system:masters/CN=admin"), 0o600)
    inside(KUBECTL).symlink_to(f"{PROGRAMS}/bin/kubectl")
    programs = f"{PROGRAMS}/bin"
    write_unit("etcd", "etcd --data-dir=/run/etcd --log-level=warn", ":2379")
    write_unit("kube-apiserver", f"{programs}/kube-apiserver {API_SERVER}", ":6443")
    write_unit("kube-scheduler", f"{programs}/kube-scheduler {AS_ADMIN}")
    write_unit("kube-controller-manager", f"{programs}/kube-controller-manager {AS_ADMIN} {CONTROLLERS}")
    # Tells pods the names in /etc/hosts.
    write_unit("pod-dns", "dnsmasq --keep-in-foreground --no-resolv --local=/#/ --log-facility=-", ":53")
    CONTROL.run("systemctl", "start", "pod-dns")
    CONTROL.mark_up()


def start(*services: str) -> None:
    for service in services:
        CONTROL.run("systemctl", "start", UNITS[service])
        if service == "kubernetes":
            wait_for(service, ["--raw=/readyz"])


def forget() -> None:
    for folder in (KEYS, "/root/.kube"):
        shutil.rmtree(inside(folder), ignore_errors=True)
    inside(KUBECTL).unlink(missing_ok=True)


def wait_for(service: str, read: list[str], is_done: Callable[[str], object] = bool) -> str:
    """What `kubectl get` prints, once that shows that `service` has done its part."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        command = CONTROL.command("kubectl", "get", "--request-timeout=10s", *read)
        answer = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if not answer.returncode and is_done(answer.stdout):
            return answer.stdout
        if time.monotonic() > deadline:
            raise Refusal(
                f"{service} did not become ready in {WAIT_SECONDS} seconds. {answer.stderr.strip()}",
                f"See `gpudesk trial logs {service}`.",
            )
        time.sleep(0.4)


def kubeconfig_for(name: str, subject: str) -> str:
    _sign(name, subject, "extendedKeyUsage=clientAuth")
    return kubeconfig({"client-certificate": f"{KEYS}/{name}.crt", "client-key": f"{KEYS}/{name}.key"})


def kubeconfig(user: dict[str, str]) -> str:
    authority = base64.b64encode(inside(f"{KEYS}/ca.crt").read_bytes()).decode()
    cluster = {"server": SERVER, "certificate-authority-data": authority}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "trial", "cluster": cluster}],
            "users": [{"name": "trial", "user": user}],
            "contexts": [{"name": "trial", "context": {"cluster": "trial", "user": "trial"}}],
            "current-context": "trial",
        },
        indent=1,
    )


def _sign(name: str, subject: str, extension: str) -> None:
    signed = ["-CA", f"{KEYS}/ca.crt", "-CAkey", f"{KEYS}/ca.key", "-addext", "basicConstraints=CA:false"]
    _certify(name, subject, extension, *signed)


def _certify(name: str, subject: str, extension: str, *options: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", f"{KEYS}/{name}.key"]
    certificate = ["-x509", "-days", "3650", "-subj", subject, "-addext", extension]
    CONTROL.run("openssl", "req", *key, *certificate, "-out", f"{KEYS}/{name}.crt", *options)
