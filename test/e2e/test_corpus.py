"""Real published payloads."""

import contextlib
import copy
import gzip
import json
import subprocess
from unittest.mock import ANY

import pytest
from harness import BUILD, eventually
from harness.cluster import ApiError, Scope
from harness.objects import b64, image_of, job, manifest, owner_of
from harness.stack import action

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("isolated")]

PROTECTED = ["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume"]

# Their large CRDs take the API server longer to remove than a new control plane takes to start.
LARGE = ["argo-cd", "gateway-api", "kube-prometheus"]
SMALL = [
    "ingress-nginx-v1.12.1",
    "ingress-nginx-v1.15.1",
    "metallb-v0.15.2",
    "metallb-v0.16.1",
    "microservices-demo",
]


class Payload:
    """In one ConfigMap, with the files as they were published."""

    def __init__(self, ns, folder):
        self.ns = ns
        files = sorted(folder.rglob("*.yaml"))
        if not ns.cluster.is_at_least(31):  # whose CEL has no isIP()
            files = [file for file in files if b"isIP(" not in file.read_bytes()]
        packed = {f"{file.parent.name}-{file.name}.gz": file.read_bytes() for file in files}
        packed = {key: b64(gzip.compress(content)) for key, content in packed.items()}
        ns.create(manifest("ConfigMap", folder.name, binaryData=packed))
        self.action = {"name": "all", "wait": False, "source": {"configMap": {"name": folder.name}}}

        run = subprocess.run([BUILD / "test/e2e/read-manifest", *files], capture_output=True)
        self.objects = [json.loads(line) for line in run.stdout.splitlines()]

    def scope_of(self, wanted):
        return Scope(self.ns.cluster, wanted["metadata"].get("namespace", self.ns.name))

    def live(self):
        """By kind, namespace and name; None for what is not there."""
        return {
            (o["kind"], self.scope_of(o).name, o["metadata"]["name"]): self.scope_of(o).get(
                o["kind"], o["metadata"]["name"], o["apiVersion"]
            )
            for o in self.objects
        }

    def remove(self):
        for o in reversed(self.objects):
            with contextlib.suppress(ApiError):  # most have gone already
                self.scope_of(o).delete(o["kind"], o["metadata"]["name"], o["apiVersion"])

    def is_gone(self):
        """It looks no further than the first object that is still there."""
        return not any(
            self.scope_of(o).get(o["kind"], o["metadata"]["name"], o["apiVersion"])
            for o in self.objects
        )

    def jobs(self):
        return [
            (self.scope_of(o), o["metadata"]["name"]) for o in self.objects if o["kind"] == "Job"
        ]


@pytest.fixture
def load(corpus, ns, operator):
    """Makes payloads, and afterwards clears the shared control plane of all that they hold."""
    payloads = []

    def load(name):
        payloads.append(Payload(ns, corpus / name))
        return payloads[-1]

    yield load
    operator.stop()
    for payload in payloads:
        payload.remove()
    for payload in payloads:
        eventually(payload.is_gone, timeout=120)


def versions(payload):
    return {key: live["metadata"]["resourceVersion"] for key, live in payload.live().items()}


def once_controllers_rest(payload):
    """Controllers go on writing statuses for a moment after an install."""
    readings = [None, None, versions(payload)]

    def unchanged():
        readings.append(versions(payload))
        return readings[-1] == readings[-2] == readings[-3]

    eventually(unchanged)
    return readings[-1]


def await_every_apply(proxy, payload):
    paths = {
        payload.scope_of(o).path(o["kind"], o["metadata"]["name"], o["apiVersion"])
        for o in payload.objects
        if o["kind"] != "Job"
    }

    def all_applied():
        assert not paths - {line.split()[1].split("?")[0] for line in proxy.seen("^PATCH")}
        return True

    eventually(all_applied, timeout=180)


@pytest.mark.parametrize("name", SMALL)
def test_installs_rests_and_is_removed(load, proxy, operator, stack, name):
    install_rest_and_remove(load(name), proxy, operator, stack)


@pytest.mark.parametrize("name", LARGE)
def test_a_large_one_installs_rests_and_is_removed(
    own_cluster, corpus, ns, proxy, operator, stack, name
):
    install_rest_and_remove(Payload(ns, corpus / name), proxy, operator, stack)


def install_rest_and_remove(payload, proxy, operator, stack):
    stack.apply(payload.action).ready(timeout=240)
    assert stack.status["objectCount"] == len(payload.objects)
    assert all(owner_of(live) == f"{stack.scope.name}/app" for live in payload.live().values())

    before, status = once_controllers_rest(payload), stack.status
    operator.stop()
    proxy.requests.clear()
    operator.start()
    await_every_apply(proxy, payload)
    stack.refresh()  # which shows that those applies have been answered
    assert versions(payload) == before
    assert stack.status == status | {"lastHandledRefresh": ANY}
    assert len(proxy.seen("^PATCH .*/stacks/")) == 1

    victim = next(o for o in reversed(payload.objects) if o["kind"] not in [*PROTECTED, "Job"])
    where = (victim["kind"], victim["metadata"]["name"], victim["apiVersion"])
    uid = payload.scope_of(victim).uid(*where)
    payload.scope_of(victim).delete(*where)
    eventually(lambda: payload.scope_of(victim).uid(*where) not in (None, uid))

    stack.delete(timeout=180)
    left = {key for key, live in payload.live().items() if live}
    assert left == {key for key in before if key[0] in PROTECTED}


def finish_jobs(payload):
    """Reports their Pods as succeeded, as a kubelet would."""
    for scope, name in payload.jobs():
        report_pod(scope, name, "Succeeded")
        eventually(lambda s=scope, n=name: is_over(s.get("Job", n)))


def is_over(live):
    return not live or "completionTime" in live["status"]


def report_pod(scope, job_name, phase):
    def report():
        live = scope.get("Job", job_name)
        selector = f"controller-uid={live and live['metadata']['uid']}"
        pods = scope.list("Pod", labelSelector=selector)
        for pod in pods:
            status = {"status": {"phase": phase}}
            try:
                scope.patch("Pod", pod["metadata"]["name"], status, subresource="status")
            except ApiError:
                return False
        return pods

    eventually(report, timeout=120)


def content(payload):
    """What a rollback promises to restore, object by object."""

    def without_bookkeeping(live):
        kept = copy.deepcopy({key: value for key, value in live.items() if key != "status"})
        for field in ("resourceVersion", "generation", "managedFields"):
            kept["metadata"].pop(field, None)
        kept["metadata"]["annotations"].pop("deployment.kubernetes.io/revision", None)
        kept["metadata"]["annotations"].pop("deprecated.daemonset.template.generation", None)
        return kept

    found = payload.live().items()
    return {key: without_bookkeeping(o) for key, o in found if key[0] not in [*PROTECTED, "Job"]}


@pytest.mark.parametrize(
    ("old_name", "new_name"),
    [("metallb-v0.15.2", "metallb-v0.16.1"), ("ingress-nginx-v1.12.1", "ingress-nginx-v1.15.1")],
)
def test_rolls_back_and_then_updates(load, ns, stack, old_name, new_name):
    old, new = load(old_name), load(new_name)
    stack.apply(old.action, version="old").ready(timeout=120)
    finish_jobs(old)
    before, old_jobs = content(old), [scope.uid("Job", name) for scope, name in old.jobs()]

    last = action("last", job("doom", "slow"), needs=["all"])
    stack.apply(new.action, last, version="doomed", onFailure={"retryDelay": "1h"})
    stack.because("NotHealthy", "Job/doom", timeout=120)
    assert content(old) != before
    report_pod(ns, "doom", "Failed")
    stack.because("RolledBack", "Job/doom", timeout=120)
    assert content(old) == before
    added = {key for key, live in new.live().items() if live and key not in old.live()}
    assert all(key[0] in PROTECTED for key in added)

    stack.apply(new.action, version="new").ready("new", timeout=120)
    assert all(new.live().values())
    assert not {scope.uid("Job", name) for scope, name in new.jobs()} & set(old_jobs)
    assert images(new.live().values()) == images(new.objects) != images(old.objects)


def images(objects):
    return [image_of(found) for found in objects if found["kind"] == "Deployment"]
