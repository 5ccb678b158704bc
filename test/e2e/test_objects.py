"""Manifests that a bare server-side apply refuses or warns about, and replacing an object."""

import json
import subprocess

import pytest
from harness import BUILD, eventually
from harness.objects import (
    annotated,
    config_map,
    definition,
    deployment,
    job,
    manifest,
    service,
    widget,
    workload,
)
from harness.stack import action


def apply_with_kubectl(ns, wanted):
    """Under another name, and returns what the server made of it."""
    twin = {**wanted, "metadata": {**wanted["metadata"], "name": "by-kubectl"}}
    ns.kubectl("apply", "-f", "-", stdin=json.dumps(twin))
    return ns.get(wanted["kind"], "by-kubectl", wanted["apiVersion"])


def container_of(live):
    return live["spec"]["template"]["spec"]["containers"][0]


def with_container(**fields):
    wanted = deployment("d", replicas=0)
    container_of(wanted).update(fields)
    return wanted


def variables(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def storage_class(ns, **fields):
    return manifest("StorageClass", ns.name, **{"provisioner": "example.com/a", **fields})


def refused(stack, wanted, *words):
    return stack.apply(action("main", wanted)).because("PreflightFailed", *words)


def test_replace_works_whatever_words_the_server_has_for_immutable(ns, stack):
    stack.install(storage_class(ns, parameters={"type": "slow"}))
    fields = {"parameters": {"type": "fast"}}
    refused(stack, storage_class(ns, **fields), "parameters", "evenkeel.dev/replace")

    for more in ({}, {"reclaimPolicy": "Retain"}, {"provisioner": "example.com/b"}):
        uid = ns.uid("StorageClass", ns.name)
        fields |= more
        stack.install(annotated(storage_class(ns, **fields), replace="true"))
        live = ns.get("StorageClass", ns.name)
        assert live["metadata"]["uid"] != uid and fields.items() <= live.items()


def test_replace_works_for_a_transition_rule_in_its_authors_words(ns, group, stack):
    fixed = definition(group)
    spec = fixed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    rule = {"rule": "self == oldSelf", "message": "pick once"}
    spec["properties"]["size"]["x-kubernetes-validations"] = [rule]

    for size in "12":
        stack.install(fixed, annotated(widget(group, "w", size=size), replace="true"))
    assert ns.get("Widget", "w", f"{group}/v1")["spec"] == {"size": "2"}


def test_nothing_is_replaced_for_an_immutable_field_that_only_a_controller_sets(ns, group, stack):
    ruled = definition(group, fields=("size", "shape", "id"))
    spec = ruled["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["x-kubernetes-validations"] = [
        {"rule": "!(has(self.size) && has(self.shape))", "message": "give only one"},
        {"rule": "!has(oldSelf.id) || has(self.id)", "message": "keep the id"},
    ]
    where = ("Widget", "w", f"{group}/v1")
    stack.install(ruled, annotated(widget(group, "w", size="1"), replace="true"))
    uid = ns.uid(*where)

    edit = {"spec": {"size": None, "shape": "round", "id": "7"}}
    ns.patch("Widget", "w", edit, api_version=f"{group}/v1")
    eventually(lambda: "give only one" in json.dumps(stack.status) or ns.uid(*where) != uid)
    stack.reconcile()
    assert ns.uid(*where) == uid


def test_nothing_is_deleted_for_a_manifest_that_could_not_be_created(ns, stack):
    stack.install(storage_class(ns))
    uid = ns.uid("StorageClass", ns.name)

    invalid = annotated(storage_class(ns, reclaimPolicy="Shred"), replace="true")
    refused(stack, invalid, "Shred")
    assert ns.uid("StorageClass", ns.name) == uid


def test_a_service_is_replaced_with_its_own_node_port_but_not_with_anothers(ns, stack):
    def balancer(balancer_class, **port):
        wanted = service("s", type="LoadBalancer", loadBalancerClass=balancer_class)
        wanted["spec"]["ports"][0] |= port
        return action("main", annotated(wanted, replace="true"), wait=False)

    def node_port(live):
        return live["spec"]["ports"][0]["nodePort"]

    stack.apply(balancer("example.com/a")).ready()
    first = ns.get("Service", "s")
    taken = node_port(ns.create(service("other", type="NodePort")))

    stack.apply(balancer("example.com/b", nodePort=taken)).because("PreflightFailed")
    assert ns.uid("Service", "s") == first["metadata"]["uid"]

    stack.apply(balancer("example.com/b", nodePort=node_port(first))).ready()
    assert ns.get("Service", "s")["spec"]["loadBalancerClass"] == "example.com/b"


def test_a_policy_that_calls_a_field_immutable_gets_nothing_deleted(ns, stack):
    stack.install(annotated(config_map("a", x="1"), replace="true"))
    uid = ns.uid("ConfigMap", "a")

    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule | {"operations": ["UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
        },
        "validations": [{"expression": "object.data == oldObject.data", "message": "is immutable"}],
    }
    binding = {"policyName": ns.name, "validationActions": ["Deny"]}
    ns.create(manifest("ValidatingAdmissionPolicy", ns.name, version, spec=policy))
    ns.create(manifest("ValidatingAdmissionPolicyBinding", ns.name, version, spec=binding))
    edit = ["patch", "configmap/a", "--dry-run=server", "-p", '{"data": {"x": "2"}}']
    eventually(lambda: "is immutable" in ns.kubectl(*edit, check=False).stderr)

    refused(stack, annotated(config_map("a", x="2"), replace="true"), "denied request")
    assert ns.uid("ConfigMap", "a") == uid


def test_the_last_of_two_variables_or_ports_wins_with_a_warning(ns, stack):
    ports = [
        {"name": "old", "containerPort": 53},
        {"name": "udp", "containerPort": 53, "protocol": "UDP"},
        {"name": "new", "containerPort": 53, "protocol": "TCP"},
    ]
    wanted = with_container(env=variables(("A", "1"), ("B", "2"), ("A", "3")), ports=ports)
    by_kubectl = container_of(apply_with_kubectl(ns, wanted))

    stack.install(wanted)
    ours = container_of(ns.get("Deployment", "d"))
    assert ours["env"] == by_kubectl["env"][1:] and ours["ports"] == by_kubectl["ports"][1:]
    stack.event("ApplyWarning", "Deployment/d", 'name="A"', "the last one is used")
    stack.event("ApplyWarning", "Deployment/d", "containerPort=53")

    stack.install(with_container(env=variables(("A", "4"), ("A", "5"), ("A", "6"))))
    assert container_of(ns.get("Deployment", "d"))["env"] == variables(("A", "6"))

    edit = {"op": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "7"}
    ns.patch("Deployment", "d", [edit])
    eventually(lambda: container_of(ns.get("Deployment", "d"))["env"] == variables(("A", "6")))


def test_duplicates_that_cannot_be_dropped_safely_are_refused(ns, stack):
    stack.install(config_map("a"))

    twins = deployment("d", replicas=0)
    twins["spec"]["template"]["spec"]["containers"].append({"name": "main", "image": "other"})
    assert ns.kubectl("apply", "-f", "-", stdin=json.dumps(twins), check=False).returncode != 0
    refused(stack, twins, "main", "uplicate")

    extended = with_container(env=variables(("PATH", "/bin"), ("PATH", "$(PATH):/opt")))
    refused(stack, extended, 'duplicate entries for key [name="PATH"]')
    assert not ns.get("Deployment", "d")


def test_an_empty_key_in_a_custom_resource_is_dropped_as_by_kubectl(ns, group, stack):
    limits = {"type": "object", "properties": {"cpu": {"type": "string"}}}
    fields = {
        "resources": limits,
        "a.b": limits,
        "tags": {"type": "array", "items": {"type": "string"}},
        "parts": {"type": "array", "items": {"type": "object", "properties": {"limits": limits}}},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "mode": {"type": "string", "default": "auto"},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    }
    kind = definition(group)
    schema = kind["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"] |= fields
    empty = dict.fromkeys(["size", "resources", "a.b", "tags", "mode"])
    empty |= {"parts": [{"limits": None}], "labels": {"x": None, "y": "1"}}

    def spec():
        return ns.get("Widget", "w", f"{group}/v1")["spec"]

    stack.install(kind, widget(group, "w", **empty))
    expected = apply_with_kubectl(ns, widget(group, "w", **empty))["spec"]
    assert spec() == expected == {"parts": [{}], "labels": {"y": "1"}, "mode": "auto"}

    # Where the schema allows anything, a null has a meaning: it unsets a chart's default.
    stack.install(kind, widget(group, "w", resources={"cpu": "1"}, tags=["a"], size="1"))
    stack.install(kind, widget(group, "w", **empty, values={"unset": None}))
    assert spec() == expected | {"values": {"unset": None}}


def test_a_warning_of_the_server_is_an_event_once_a_revision(ns, group, operator, stack):
    kind = definition(group)
    kind["spec"]["versions"][0] |= {"deprecated": True, "deprecationWarning": 'use "v2", please'}

    def count():
        return sum(event["count"] for event in stack.events("ApplyWarning"))

    def install(size):
        stack.install(kind, widget(group, "a", size=size), widget(group, "b", size=size))

    install("1")
    assert 'use "v2", please' in ns.kubectl("get", f"widgets.{group}").stderr
    assert stack.event("ApplyWarning", "Widget/", 'use "v2", please')["type"] == "Warning"

    operator.start()
    stack.reconcile()
    ns.delete("Widget", "a", f"{group}/v1")
    stack.event("Repaired")
    assert count() == 1

    install("2")
    eventually(lambda: count() == 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (rb'x: "it\'s"', "a backslash in double quotes"),
        (b"x: [a:]", "a colon ends a value inside [ ] or { }"),
        (b"x: {a: b:}", "a colon ends a value inside [ ] or { }"),
        (b"x: 1 # caf\xe9", "found a byte that is not UTF-8"),
        (b"# \xa9 caf\xe9 au lait\nx: 1", "found a byte that is not UTF-8"),
    ],
)
def test_yaml_that_only_kubectl_reads_is_refused_with_its_cause(tmp_path, line, cause):
    path = tmp_path / "manifest.yaml"
    path.write_bytes(b"apiVersion: v1\nkind: A\nmetadata: {name: a}\n" + line + b"\n")
    subprocess.run(["kubectl", "label", "--local", "-f", path, "a=b"], check=True)

    run = subprocess.run([BUILD / "test/e2e/read-manifest", path], capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.startswith(f"line 4: {cause}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```yaml\nkind: A\n```\n", "Markdown code fence"),
        ("owner: @team\n", "a character that YAML reserves"),
        ('// exported\n{"apiVersion":"v1","kind":"A"}\n', "// starts no comment"),
    ],
)
def test_a_pasted_manifest_is_refused_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "manifest.yaml"
    path.write_text(text)

    run = subprocess.run([BUILD / "test/e2e/read-manifest", path], capture_output=True, text=True)
    assert run.returncode == 1 and run.stderr.startswith("line 1: ") and cause in run.stderr


def test_an_object_that_is_protected_just_before_its_replacement_stays(ns, proxy, stack):
    def frozen(value):
        return annotated(config_map("a", x=value) | {"immutable": True}, replace="true")

    def protect():
        ns.annotate("ConfigMap", "a", "evenkeel.dev/prune", "false")

    stack.install(frozen("1"))
    uid = ns.uid("ConfigMap", "a")
    delete = proxy.inject("^DELETE .*/configmaps/a", before=protect)

    stack.apply(action("main", frozen("2")))
    stack.until(lambda status: "immutable" in json.dumps(status["conditions"]))
    assert delete.hits == 1 and ns.uid("ConfigMap", "a") == uid


@pytest.mark.parametrize("change", ["is held", "is created anew"])
def test_a_job_that_changes_just_before_its_replacement_stays(ns, pods, proxy, stack, change):
    def intervene():
        if change == "is held":
            ns.annotate("Job", "j", "evenkeel.dev/hold", "true")
        else:
            ns.delete("Job", "j")
            ns.create(job("j", "succeeds:theirs"))
        uids.append(ns.uid("Job", "j"))

    stack.install(job("j", "succeeds:1"))
    uids = []
    proxy.inject("^DELETE .*/jobs/j", before=intervene)

    stack.apply(action("main", job("j", "succeeds:2")), adopt="Never")
    if change == "is held":
        stack.until(lambda status: status["drift"].get("held", {}).get("objects") == ["Job/j"])
    else:
        stack.because("RolledBack", "Job/j: exists already")
    assert [ns.uid("Job", "j")] == uids


@pytest.mark.parametrize("change", ["recovers", "is protected"])
def test_a_stuck_pod_that_changes_just_before_its_deletion_stays(ns, pods, proxy, stack, change):
    def intervene():
        uids.append(ns.uid("Pod", "db-0"))
        if change == "recovers":
            ns.patch("Pod", "db-0", {"metadata": {"labels": {"controller-revision-hash": good}}})
            pods.report("db", "runs")
        else:
            ns.annotate("Pod", "db-0", "evenkeel.dev/prune", "false")

    stack.install(workload("StatefulSet", "db", "runs"))
    good = ns.get("StatefulSet", "db")["status"]["currentRevision"]
    uids = []
    proxy.inject("^DELETE .*/pods/db-0", before=intervene)

    bad = action("main", workload("StatefulSet", "db", "missing"), timeout="3s")
    stack.apply(bad, onFailure={"retryDelay": "1h"})
    eventually(lambda: uids)
    if change == "recovers":
        stack.because("Serving", type="Available")
    else:
        stack.until(lambda status: "keep it from being deleted" in json.dumps(status))
    assert [ns.uid("Pod", "db-0")] == uids
