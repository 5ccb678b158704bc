"""The cluster of hack/node, with a kubelet. It is in a network namespace of its own."""

import contextlib
import ctypes
import http.client
import os
import subprocess

import yaml

from harness import ROOT, eventually
from harness.cluster import Cluster, Scope

CLONE_NEWNET = 0x40000000
OPERATOR = "app.kubernetes.io/name=evenkeel"


def why_no_node():
    if os.geteuid() != 0:
        return "a real node needs root"
    if os.path.exists("/sys/fs/cgroup/cgroup.controllers"):
        return "a real node needs cgroup v1"
    return None


def _enter(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0


class Node(Cluster):
    host = "10.244.0.1"

    def __enter__(self):
        subprocess.run([ROOT / "hack/node", "up", self.directory], check=True)
        self.ca = self.directory / "certs/apiserver.crt"
        self.prefix = [ROOT / "hack/node", "in", self.directory]
        self.system = Scope(self, "evenkeel-system")
        self.read_kubeconfig()
        return self

    def __exit__(self, *exception):
        subprocess.run([ROOT / "hack/node", "down", self.directory], check=True)

    @contextlib.contextmanager
    def network(self):
        """Sockets that this thread makes meanwhile are the node's."""
        pid = (self.directory / "init.pid").read_text().strip()
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{pid}/ns/net") as theirs:
            _enter(theirs)
            try:
                yield
            finally:
                _enter(ours)

    def connect(self):
        connection = super().connect()
        with self.network():
            connection.connect()
        return connection

    def run(self, *command):
        run = subprocess.run([*self.prefix, *command], capture_output=True, text=True, timeout=600)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def fetch(self, address, port, path="/"):
        """None if there is no answer."""
        connection = http.client.HTTPConnection(address, port, timeout=10)
        with contextlib.closing(connection), contextlib.suppress(OSError), self.network():
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        return None

    def install(self):
        run = self.kubectl("apply", "--server-side", "--force-conflicts", "-k", ROOT / "manifests")
        self.await_operator()
        return run

    def await_operator(self):
        self.system.kubectl("rollout", "status", "deployment/evenkeel", "--timeout=120s")
        eventually(self.leader)

    def operators(self):
        pods = self.system.list("Pod", labelSelector=OPERATOR)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def holder(self):
        lease = self.system.get("Lease", "evenkeel")
        return lease and lease["spec"]["holderIdentity"]

    def leader(self):
        name = (self.holder() or "").split("_")[0]
        return next((pod for pod in self.operators() if pod["metadata"]["name"] == name), None)

    def signal(self, pod, name):
        container = pod["status"]["containerStatuses"][0]["containerID"].split("//")[1]
        self.run("ctr", "tasks", "kill", "--signal", name, container)

    def logs(self):
        return self.system.kubectl("logs", "--tail=-1", "-l", OPERATOR, check=False).stdout

    def metrics(self):
        return self.fetch(self.leader()["status"]["podIP"], 8080, "/metrics")

    def example(self, name):
        return list(yaml.safe_load_all((ROOT / "manifests/examples" / name).read_text()))
