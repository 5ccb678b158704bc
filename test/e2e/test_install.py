"""Installing: actions, waves, marks and what kubectl shows."""

import json

import pytest
import yaml
from harness import ROOT, eventually
from harness.cluster import ApiError, Scope
from harness.objects import (
    config_map,
    definition,
    deployment,
    manifest,
    owner_of,
    placed,
    service,
    widget,
)
from harness.stack import Stack, action, condition


def test_example_works_as_kubectl_shows_it(cluster, operator):
    cluster.kubectl("apply", "-f", ROOT / "manifests/examples/hello.yaml")
    hello = Scope(cluster, "hello")
    hello.kubectl("wait", "--for=condition=Ready", "stack/hello", "--timeout=60s")

    heading, row = hello.kubectl("get", "stacks").stdout.splitlines()
    assert heading.split() == ["NAME", "VERSION", "MODE", "ACTIONS", "READY", "MESSAGE", "AGE"]
    assert row.split()[:5] == ["hello", "1.0.0", "Reconciling", "2/2", "True"]


def test_objects_carry_the_marks_and_nothing_else(ns, stack):
    stack.install(config_map("a", x="1"))

    metadata = ns.get("ConfigMap", "a")["metadata"]
    assert metadata["labels"] == {"evenkeel.dev/stack": "app"}
    assert metadata["annotations"] == {"evenkeel.dev/owner": f"{ns.name}/app"}
    assert [(e["manager"], e["operation"]) for e in metadata["managedFields"]] == [
        ("evenkeel", "Apply")
    ]


def test_status_after_an_install(stack):
    status = stack.install(config_map("a"), config_map("b")).status

    assert status["mode"] == "Reconciling"
    assert status["objectCount"] == 2
    assert status["completed"] == status["desired"]
    assert status["completed"]["version"] == status["completed"]["digest"][len("sha256:") :][:12]
    assert {c["type"]: (c["status"], c["observedGeneration"]) for c in status["conditions"]} == {
        "Ready": ("True", 1),
        "Available": ("True", 1),
        "Progressing": ("False", 1),
        "Stalled": ("False", 1),
    }
    assert stack.get()["metadata"]["finalizers"] == ["evenkeel.dev/cleanup"]
    assert stack.event("Completed")["type"] == "Normal"


def test_an_action_waits_for_its_needs_and_the_rest_does_not(ns, stack, pods):
    stack.apply(
        action("web", config_map("web"), needs=["database"]),
        action("database", deployment("database", "slow")),
        action("other", config_map("other")),
    )
    stack.because("NotHealthy", "action database: Deployment/database: 0 of 1 Pods are available")

    actions = stack.actions()
    assert [actions[name]["status"] for name in actions] == ["Unknown", "False", "True"]
    assert actions["web"]["message"] == "needs database"
    assert condition(stack.status, "Progressing")["reason"] == "Initializing"
    assert ns.get("ConfigMap", "other") and not ns.get("ConfigMap", "web")

    pods.report("database", "runs")
    stack.ready()
    assert ns.get("ConfigMap", "web")


def test_a_failure_holds_back_only_its_dependents_and_deletes_nothing(ns, stack):
    stack.apply(
        action("bad", service("bad", port=0), config_map("beside")),
        action("after", config_map("after"), needs=["bad"]),
        action("other", config_map("other")),
        onFailure={"retryDelay": "1s"},
    )
    stack.until(lambda status: status["history"][0]["attempts"] > 1)

    assert stack.status["mode"] == "Initializing"
    assert ns.get("ConfigMap", "beside") and ns.get("ConfigMap", "other")
    assert not ns.get("ConfigMap", "after")


def test_waves_order_an_action_whatever_the_order_written(ns, group, proxy, stack):
    inner = f"{ns.name}-inner"
    objects = [
        widget(group, "w", size="1"),
        deployment("d", replicas=0),
        config_map("c"),
    ]
    stack.install(
        *(placed(o, inner) for o in objects), definition(group), manifest("Namespace", inner)
    )

    writes = proxy.seen(rf"^PATCH .*({inner}|customresourcedefinitions)")
    kinds = [line.split("?")[0].split("/")[-2] for line in writes]
    assert sorted(kinds[:2]) == ["customresourcedefinitions", "namespaces"]
    assert kinds[2:] == ["configmaps", "deployments", "widgets"]


def test_a_cluster_scoped_custom_resource_loses_its_namespace(ns, group, operator, stack):
    stack.install(definition(group, scope="Cluster"), placed(widget(group, "w"), "nowhere"))
    uid = ns.uid("Widget", "w", f"{group}/v1")

    operator.start()
    stack.reconcile()
    assert uid and ns.uid("Widget", "w", f"{group}/v1") == uid
    stack.delete()
    assert not ns.get("Widget", "w", f"{group}/v1")


def test_target_namespace_is_for_objects_that_name_none(cluster, ns, stack):
    target = Scope(cluster, f"{ns.name}-target")
    target.create(manifest("Namespace", target.name))
    stack.install(config_map("a"), placed(config_map("b"), ns.name), targetNamespace=target.name)

    assert owner_of(target.get("ConfigMap", "a")) == f"{ns.name}/app"
    assert ns.get("ConfigMap", "b") and not ns.get("ConfigMap", "a")


def test_a_missing_namespace_is_waited_for(ns, stack):
    stack.apply(action("main", placed(config_map("a"), f"{ns.name}-late")))
    stack.because("ApplyFailed", f'namespaces "{ns.name}-late" not found')

    ns.create(manifest("Namespace", f"{ns.name}-late"))
    stack.ready()


def test_inline_values_arrive_unchanged(ns, group, stack):
    text = "nul\0 del\x7f nel\x85 ls\u2028 bom\ufeff \uffff \U0001f600 \\u0000"
    numbers = {"big": 9007199254740993, "round": 10**15, "fraction": 0.30000000000000004}
    schema = definition(group)
    schema["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = {
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": True,
    }
    objects = [config_map("a", text=text), schema, widget(group, "w", **numbers)]
    spec = {"serviceAccountName": "deployer", "actions": [action("main", *objects)]}
    ns.create(manifest("Stack", "app", spec=spec))
    stack.ready()

    assert ns.data("a") == {"text": text}
    live = ns.get("Widget", "w", f"{group}/v1")["spec"]
    assert json.dumps(live, sort_keys=True) == json.dumps(numbers, sort_keys=True)
    assert stack.get()["spec"]["actions"][0]["source"]["objects"] == objects


def test_a_manifest_saved_by_kubectl_get_installs(ns, stack):
    ns.kubectl("apply", "-f", "-", stdin=json.dumps(config_map("saved", x="1")))
    saved = ns.kubectl("get", "configmap", "saved", "-o", "json", "--show-managed-fields").stdout
    ns.delete("ConfigMap", "saved")

    stack.install(json.loads(saved))
    assert ns.data("saved") == {"x": "1"}


def test_a_stack_at_rest_is_not_written_to(ns, proxy, operator, stack):
    stack.install(config_map("a"), service("s"), interval="1s")
    stack.event("Completed")

    def versions():
        names = [("Stack", "app"), ("ConfigMap", "a"), ("Service", "s")]
        names += [("Secret", name) for name in stack.state_secrets()]
        return [ns.version(kind, name) for kind, name in names]

    def await_intervals():
        proxy.requests.clear()
        eventually(lambda: len(proxy.seen("^PATCH .*/services/s")) >= 3)
        assert not proxy.seen("^(PATCH|POST|DELETE) .*/(stacks|secrets|events)")

    before = versions()
    await_intervals()
    operator.start()
    await_intervals()
    assert versions() == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"actions": []}, "at least 1 items"),
        ({"actions": [action("a"), action("a")]}, "duplicate"),
        ({"actions": [action("a", needs=["b"])]}, "needs names an action that does not exist"),
        ({"actions": [action("a", needs=["a"])]}, "cannot need itself"),
        ({"actions": [{"name": "a", "source": {}}]}, "exactly one of"),
        ({"actions": [action("a", timeout="5")]}, "must be a duration"),
        ({"interval": "10ms"}, "at least 1s"),
        ({"adopt": "Sometimes"}, "Unsupported value"),
        ({"serviceAccountName": "a\r\nb"}, "should match"),
        ({"drift": {"ignore": [{"paths": ["spec.replicas"]}]}}, "should match"),
    ],
)
def test_the_crd_refuses_what_it_can(ns, change, words):
    with pytest.raises(ApiError, match=words):
        ns.apply(manifest("Stack", "app", spec={"actions": [action("a")], **change}))


def test_the_crd_takes_the_largest_graph(ns, operator):
    names = [f"{index:063}" for index in range(64)]
    actions = [action(name, needs=names[:index]) for index, name in enumerate(names)]

    assert Stack(ns).apply(*actions, allowEmpty=True).ready()["actionsReady"] == "64/64"


def test_every_field_has_a_description():
    def undescribed(schema, path):
        for name, field in schema.get("properties", {}).items():
            if "description" not in field:
                yield f"{path}.{name}"
            yield from undescribed(field.get("items", field), f"{path}.{name}")

    crd = yaml.safe_load((ROOT / "crds/stacks.evenkeel.dev.yaml").read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert list(undescribed(schema, "")) == [".apiVersion", ".kind", ".metadata"]
