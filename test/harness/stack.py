"""A Stack under test."""

import itertools

from harness import eventually
from harness.cluster import Scope
from harness.objects import account, binding, manifest

_requests = itertools.count(1)


def new_namespace(cluster, name):
    """With an account named deployer that may do anything."""
    scope = Scope(cluster, name)
    scope.create(manifest("Namespace", name))
    scope.create(account("deployer"))
    scope.create(binding(f"{name}-deployer", "cluster-admin", "deployer", name, cluster_wide=True))
    await_right(scope, "deployer", "patch", "configmaps")
    return scope


def await_right(scope, name, verb, resource, allowed=True):
    """The authorizer learns of a binding a moment after it is written."""
    review = {
        "spec": {
            "user": f"system:serviceaccount:{scope.name}:{name}",
            "resourceAttributes": {"namespace": scope.name, "verb": verb, "resource": resource},
        }
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: scope.cluster.request("POST", path, review)["status"]["allowed"] == allowed)


def limit_secrets(ns, count):
    """With a quota named few, which is enforced once it has counted."""
    ns.create(manifest("ResourceQuota", "few", spec={"hard": {"secrets": str(count)}}))
    eventually(lambda: ns.get("ResourceQuota", "few")["status"].get("used"))


def action(name, *objects, **fields):
    return {"name": name, "source": {"objects": list(objects)}, **fields}


def from_source(source, name="main", **fields):
    return {"name": name, "source": source, **fields}


class Stack:
    kind = "Stack"

    def __init__(self, scope, name="app"):
        self.scope = scope
        self.name = name

    def apply(self, *actions, **spec):
        spec = {"serviceAccountName": "deployer", "actions": list(actions), **spec}
        self.scope.apply(manifest(self.kind, self.name, spec=spec))
        return self

    def install(self, *objects, **spec):
        """As one action, and waits until it is Ready."""
        self.apply(action("main", *objects), **spec).ready()
        return self

    def set(self, **spec):
        self.scope.patch(self.kind, self.name, {"spec": spec})
        return self

    def annotate(self, key, value):
        self.scope.annotate(self.kind, self.name, f"evenkeel.dev/{key}", value)

    def reconcile(self):
        """Asks for a pass, and waits until it has been made."""
        request = str(next(_requests))
        self.annotate("reconcile", request)
        self.until(lambda status: status.get("lastHandledReconcile") == request)

    def refresh(self):
        """The same, for a pass that reads the sources but applies nothing anew."""
        request = str(next(_requests))
        self.annotate("refresh", request)
        self.until(lambda status: status.get("lastHandledRefresh") == request)

    def get(self):
        return self.scope.get(self.kind, self.name)

    @property
    def status(self):
        return self.get()["status"]

    def until(self, holds, timeout=60):
        """Returns the first status that is about the current generation and satisfies `holds`."""

        def probe():
            stack = self.get()
            status = stack["status"]
            assert status["observedGeneration"] == stack["metadata"]["generation"], status
            assert holds(status), status.get("conditions")
            return status

        return eventually(probe, timeout)

    def ready(self, version=None, timeout=60):
        def holds(status):
            is_ready = condition(status)["status"] == "True"
            return is_ready and version in (None, status["completed"]["version"])

        return self.until(holds, timeout)

    def because(self, reason, *words, type="Ready", timeout=60):
        """Waits for a condition to give this reason in these words, and returns its message."""

        def holds(status):
            found = condition(status, type)
            return found["reason"] == reason and all(word in found["message"] for word in words)

        return condition(self.until(holds, timeout), type)["message"]

    def history(self):
        return [(entry["version"], entry["state"]) for entry in self.status.get("history", [])]

    def actions(self):
        return {entry["name"]: entry for entry in self.status.get("actions", [])}

    def repairs(self):
        return self.status["drift"]["repairs"]

    def events(self, reason=None):
        found = self.scope.list("Event", fieldSelector=f"involvedObject.name={self.name}")
        return [event for event in found if reason in (None, event["reason"])]

    def event(self, reason, *words):
        def matching():
            return [e for e in self.events(reason) if all(word in e["message"] for word in words)]

        return eventually(matching)[0]

    def state_secrets(self):
        found = self.scope.list("Secret", labelSelector=f"evenkeel.dev/state-of={self.name}")
        return sorted(secret["metadata"]["name"] for secret in found)

    def delete(self, timeout=60, **options):
        self.scope.delete(self.kind, self.name, **options)
        self.gone(timeout)

    def gone(self, timeout=60):
        def probe():
            stack = self.get()
            assert stack is None, stack["status"].get("conditions")
            return True

        eventually(probe, timeout)


def condition(status, type="Ready"):
    missing = {"status": "Unknown", "reason": "", "message": ""}
    return next((c for c in status.get("conditions", []) if c["type"] == type), missing)
