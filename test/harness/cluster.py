"""A control plane from hack/cluster, and a small client for it."""

import contextlib
import fcntl
import functools
import http.client
import json
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

import yaml

from harness import ROOT, eventually, free_port

API_VERSIONS = {
    "apps/v1": "DaemonSet Deployment StatefulSet",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "batch/v1": "Job",
    "coordination.k8s.io/v1": "Lease",
    "evenkeel.dev/v1": "Stack StackSet",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "storage.k8s.io/v1": "StorageClass",
    "admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration",
}

# An autoscaler first acts after one such period, which is 15 s by default.
CONTROLLER_FLAGS = "--horizontal-pod-autoscaler-sync-period=4s"


def api_version_of(kind):
    return next((version for version, kinds in API_VERSIONS.items() if kind in kinds.split()), "v1")


@functools.cache
def shipped_crds():
    files = sorted((ROOT / "crds").glob("*.yaml"))
    return [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]


class ApiError(Exception):
    def __init__(self, code, body):
        super().__init__(f"{code}: {body}")
        self.code = code


class Cluster:
    host = "127.0.0.1"
    prefix = ()  # of a command that is to reach it

    def __init__(self, directory):
        self.directory = Path(directory)
        self.kubeconfig = self.directory / "kubeconfig"
        self.ca = self.directory / "ca.crt"
        self._resources = {}
        self._local = threading.local()

    def __enter__(self):
        self.start()
        return self

    def start(self):
        environment = {"EVENKEEL_CONTROLLER_FLAGS": CONTROLLER_FLAGS, **os.environ}
        environment["EVENKEEL_PORTS"] = " ".join(str(free_port()) for _ in range(3))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.stop)
            command = [ROOT / "hack/cluster", "up", self.directory]
            subprocess.run(command, env=environment, check=True)
            self.read_kubeconfig()
            self.install_crds()
            on_failure.pop_all()

    def start_or_join(self):
        """For a control plane that several processes use. The first one to ask starts it."""
        self.directory.mkdir(exist_ok=True)
        with open(self.directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if (self.directory / "etcd.pid").exists():
                self.read_kubeconfig()
            else:
                self.start()
        return self

    def read_kubeconfig(self):
        config = yaml.safe_load(self.kubeconfig.read_text())
        self.port = urlsplit(config["clusters"][0]["cluster"]["server"]).port
        self.token = config["users"][0]["user"]["token"]
        self.tls = ssl.create_default_context(cafile=self.ca)

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        subprocess.run([ROOT / "hack/cluster", "down", self.directory], check=True)

    def restart(self):
        subprocess.run([ROOT / "hack/cluster", "restart", self.directory], check=True)
        self._local = threading.local()

    def is_at_least(self, minor):
        return int(self.request("GET", "/version")["minor"]) >= minor

    def install_crds(self):
        for definition in shipped_crds():
            Scope(self, None).apply(definition)
        for kind in ("Stack", "StackSet"):
            eventually(lambda kind=kind: self.serves(kind))

    def serves(self, kind):
        """Whether clients can both discover and list the kind."""
        try:
            version = api_version_of(kind)
            groups = [group["name"] for group in self.request("GET", "/apis")["groups"]]
            resources = self.request("GET", f"/apis/{version}")["resources"]
            self.request("GET", self.path(kind))
        except ApiError:
            return False
        return version.split("/")[0] in groups and any(r["kind"] == kind for r in resources)

    def kubectl(self, *arguments, stdin=None, check=True):
        command = [*self.prefix, "kubectl", "--kubeconfig", self.kubeconfig]
        command += ["--cache-dir", self.directory / "cache", *arguments]
        run = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
        assert not check or run.returncode == 0, run.stderr
        return run

    def connect(self):
        return http.client.HTTPSConnection(self.host, self.port, context=self.tls, timeout=120)

    def request(self, method, path, body=None, content_type="application/json", **query):
        # The server closes a connection that has been idle for long.
        if time.monotonic() > getattr(self._local, "fresh_until", 0):
            self._local.connection = self.connect()
        self._local.fresh_until = time.monotonic() + 30
        connection = self._local.connection
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        url = f"{path}?{urlencode(query)}" if query else path
        connection.request(method, url, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        answer = response.read()
        if response.status == 429:  # the cache of a new kind is starting
            return self.request(method, path, body, content_type, **query)
        if response.status >= 300:
            raise ApiError(response.status, answer.decode())
        return json.loads(answer)

    def path(self, kind, name=None, namespace=None, api_version=None):
        api_version = api_version or api_version_of(kind)
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        resource = self._resources.get((api_version, kind))
        if resource is None:
            raise ApiError(404, f"no kind {kind}")
        scope = f"/namespaces/{namespace}" if resource["namespaced"] and namespace else ""
        return f"{root}{scope}/{resource['name']}" + (f"/{quote(name)}" if name else "")


class Scope:
    """The cluster as seen from one namespace."""

    def __init__(self, cluster, namespace):
        self.cluster = cluster
        self.name = namespace

    def path(self, kind, name=None, api_version=None):
        return self.cluster.path(kind, name, self.name, api_version)

    def get(self, kind, name, api_version=None):
        try:
            return self.cluster.request("GET", self.path(kind, name, api_version))
        except ApiError as error:
            if error.code == 404:
                return None
            raise

    def list(self, kind, **query):
        return self.cluster.request("GET", self.path(kind), **query)["items"]

    def create(self, manifest, manager="tester"):
        path = self.path(manifest["kind"], None, manifest["apiVersion"])
        return self.cluster.request("POST", path, manifest, fieldManager=manager)

    def apply(self, manifest, manager="tester"):
        path = self.path(manifest["kind"], manifest["metadata"]["name"], manifest["apiVersion"])
        media = "application/apply-patch+yaml"
        return self.cluster.request(
            "PATCH", path, manifest, media, fieldManager=manager, force="true"
        )

    def patch(self, kind, name, patch, manager="tester", subresource="", api_version=None):
        """A list is a JSON patch, and a dictionary a merge patch."""
        media = f"application/{'json' if isinstance(patch, list) else 'merge'}-patch+json"
        path = self.path(kind, name, api_version) + (subresource and f"/{subresource}")
        return self.cluster.request("PATCH", path, patch, media, fieldManager=manager)

    def annotate(self, kind, name, key, value):
        return self.patch(kind, name, {"metadata": {"annotations": {key: value}}})

    def delete_all(self, kind, **query):
        return self.cluster.request("DELETE", self.path(kind), **query)

    def delete(self, kind, name, api_version=None, propagation="Background"):
        path = self.path(kind, name, api_version)
        return self.cluster.request("DELETE", path, {"propagationPolicy": propagation})

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.name, *arguments, **options)

    def uid(self, kind, name, api_version=None):
        found = self.get(kind, name, api_version)
        return found and found["metadata"]["uid"]

    def version(self, kind, name):
        return self.get(kind, name)["metadata"]["resourceVersion"]

    def data(self, name):
        found = self.get("ConfigMap", name)
        return found and found.get("data", {})
