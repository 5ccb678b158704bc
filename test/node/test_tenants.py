"""What an account that is limited to its namespace can do and learn."""

import json

import pytest
from harness import eventually
from harness.cluster import Scope
from harness.objects import b64, config_map, manifest, placed
from harness.stack import Stack, action, new_namespace
from harness.workloads import exec_check, running

pytestmark = pytest.mark.xdist_group("first-node")

MARKER = "hunter2marker"


def test_a_tenant_writes_and_learns_nothing_outside_its_namespace(node, ns):
    other = new_namespace(node, f"{ns.name}-other")
    Stack(other, "private").install(config_map("here", x="1"), running("here", "sleep 1d"))
    version = other.version("ConfigMap", "here")

    def findings(name):
        target = {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "namespace": other.name}
        stack = Stack(ns, name).apply(
            action("write", placed(config_map(name, x="2"), other.name)),
            {"name": "read", "checks": [{"object": target}]},
            {"name": "exec", "checks": [exec_check(name, "true", namespace=other.name)]},
            adopt="Always",
        )
        eventually(lambda: sum("cannot" in a["message"] for a in stack.actions().values()) == 3)
        return json.dumps(stack.actions()).replace(name, "NAME")

    assert findings("here") == findings("absent")
    Stack(ns, "here").set(deletionPolicy="DeleteAll").delete()
    assert other.version("ConfigMap", "here") == version and not other.get("ConfigMap", "absent")
    other.delete("Namespace", other.name)


def test_no_value_of_a_secret_is_shown_anywhere(node, ns, stack):
    secret = manifest("Secret", "key", stringData={"password": MARKER})
    environment = {"envFrom": [{"secretRef": {"name": "key"}}]}
    about_secret = {"apiVersion": "v1", "kind": "Secret", "name": "key"}
    good = action("main", secret, running("db", "sleep 1d", container=environment))
    stack.apply(good).ready()
    ns.patch("Secret", "key", {"stringData": {"password": f"{MARKER}-edited"}})
    stack.event("Repaired", "Secret/key")

    shown = []
    for name, step in {
        "type": action("a", manifest("Secret", "bad", data={"password": [MARKER]})),
        "base64": action("a", manifest("Secret", "bad", data={"password": f"{MARKER}!"})),
        "path": {"checks": [{"object": about_secret, "path": "/data/password", "equals": "x"}]},
        "output": {"checks": [exec_check("db", "sh", "-c", "env; env >&2; exit 1")]},
    }.items():
        prying = Stack(ns, name).apply({**step, "name": "a", "timeout": "2s"})
        prying.event("Failed")
        shown.append(prying.status)

    everything = json.dumps([shown, stack.status, ns.list("Event")]) + node.logs() + node.metrics()
    assert MARKER not in everything and b64(MARKER)[:16] not in everything


def test_deleting_a_namespace_does_not_hang(node, ns, stack):
    stack.install(running("db", "sleep 1d"), config_map("a"))

    ns.delete("Namespace", ns.name)
    eventually(lambda: not ns.get("Namespace", ns.name), timeout=120)


def test_the_roles_of_users_and_of_the_operator(node, ns):
    def can(user, *what):
        return ns.kubectl("auth", "can-i", *what, "--as", user, check=False).returncode == 0

    for name in ("view", "edit", "admin"):
        ns.kubectl("create", "rolebinding", name, "--clusterrole", name, "--user", name)
    eventually(lambda: can("admin", "create", "stacks") and can("view", "list", "stacks"))
    assert not can("view", "patch", "stacks") and not can("edit", "create", "stacks")

    operator = "system:serviceaccount:evenkeel-system:evenkeel"
    for resource in ("configmaps", "deployments", "pods", "rolebindings", "namespaces"):
        assert not any(can(operator, verb, resource) for verb in ("create", "patch", "delete"))


def test_the_first_example_works(node):
    for wanted in node.example("hello.yaml"):
        Scope(node, "hello").apply(wanted)

    Stack(Scope(node, "hello"), "hello").ready()
