"""Keeping objects as they are described, and living with others who write to them."""

import pytest
from harness import eventually
from harness.cluster import Scope
from harness.objects import (
    b64,
    claim,
    config_map,
    definition,
    deployment,
    image_of,
    manifest,
    owner_of,
    placed,
    service,
    widget,
)
from harness.stack import action


def settle(stack):
    """Ends once the operator has dealt with all earlier changes to ConfigMaps, since it sees them
    in order. The Stack must have a ConfigMap named canary."""
    repairs = stack.repairs()
    stack.scope.delete("ConfigMap", "canary")
    stack.until(lambda status: status["drift"]["repairs"] > repairs)


def await_verification(stack, proxy, path):
    """Has every object applied again, and ends once the one at `path` has been."""
    for _ in range(2):  # the second begins only after the first has been answered
        proxy.requests.clear()
        stack.reconcile()
        eventually(lambda: proxy.seen(f"^PATCH .*/{path}"))


def test_a_deleted_object_returns(ns, stack):
    stack.install(config_map("a", x="1"))
    ns.delete("ConfigMap", "a")

    drift = stack.until(lambda status: status["drift"]["repairs"] == 1)["drift"]
    assert ns.data("a") == {"x": "1"}
    assert (drift["last"]["object"], drift["last"]["what"]) == ("ConfigMap/a", "deleted")
    stack.event("Repaired", "ConfigMap/a")


def test_an_edit_is_undone_and_an_addition_is_left(ns, stack):
    stack.install(config_map("a", x="1", y="1"))
    ns.patch("ConfigMap", "a", {"data": {"x": "2", "y": None, "z": "3"}}, manager="vandal")

    drift = stack.until(lambda status: status["drift"]["repairs"] == 1)["drift"]
    assert ns.data("a") == {"x": "1", "y": "1", "z": "3"}
    assert (drift["last"]["what"], drift["last"]["manager"]) == ("changed", "vandal")


def test_identical_events_count_up(ns, stack):
    stack.install(config_map("canary"))
    for _ in range(3):
        settle(stack)

    eventually(lambda: [event["count"] for event in stack.events("Repaired")] == [3])


def test_custom_resources_and_their_definition_return(ns, group, stack):
    stack.install(definition(group), widget(group, "w", size="1"))
    version = f"{group}/v1"

    ns.patch("Widget", "w", {"spec": {"size": "2"}}, api_version=version)
    eventually(lambda: ns.get("Widget", "w", version)["spec"] == {"size": "1"})

    the_widget = ("Widget", "w", version)
    the_definition = ("CustomResourceDefinition", f"widgets.{group}")

    # The definition is awaited first: until it has gone, the server may still accept a Widget.
    for victims in ([the_definition, the_widget], [the_widget]):
        uids = {victim: ns.uid(*victim) for victim in victims}
        ns.delete(*victims[0])
        for victim, uid in uids.items():
            eventually(lambda victim=victim, uid=uid: ns.uid(*victim) not in (None, uid))
        stack.ready()


def test_a_deleted_namespace_returns_with_its_contents(cluster, ns, stack):
    inner = Scope(cluster, f"{ns.name}-inner")
    stack.install(manifest("Namespace", inner.name), placed(config_map("a"), inner.name))
    uid = inner.uid("ConfigMap", "a")

    ns.delete("Namespace", inner.name)
    eventually(lambda: inner.uid("ConfigMap", "a") not in (None, uid), timeout=120)


@pytest.mark.parametrize("marks", [["labels"], ["annotations"], ["labels", "annotations"]])
def test_removed_marks_return_on_the_same_object(ns, stack, marks):
    stack.install(config_map("a"), adopt="Never")
    uid = ns.uid("ConfigMap", "a")

    ns.patch("ConfigMap", "a", {"metadata": dict.fromkeys(marks)})
    eventually(lambda: all(mark in ns.get("ConfigMap", "a")["metadata"] for mark in marks))
    assert ns.uid("ConfigMap", "a") == uid


def test_drift_from_while_the_operator_was_down(ns, operator, stack):
    stack.install(config_map("a", x="1"), config_map("b"))
    operator.kill()
    ns.patch("ConfigMap", "a", {"data": {"x": "2"}})
    ns.delete("ConfigMap", "b")

    operator.start()
    stack.until(lambda status: status["drift"]["repairs"] == 2)
    assert ns.data("a") == {"x": "1"} and ns.get("ConfigMap", "b")


def test_a_repair_does_not_wait_for_prerequisites(ns, stack, pods):
    stack.apply(
        action("db", deployment("db")), action("web", config_map("a"), needs=["db"])
    ).ready()
    pods.report("db", "missing")
    stack.because("NotHealthy", "Deployment/db: ImagePullBackOff")
    stack.because("NotServing", type="Available")

    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.get("ConfigMap", "a"))


def test_status_writes_cost_no_request_about_the_object(ns, group, proxy, stack):
    stack.install(definition(group, status=True), widget(group, "w"))
    proxy.requests.clear()

    failing = {"conditions": [{"type": "Ready", "status": "False", "reason": "Broken"}]}
    ns.patch("Widget", "w", {"status": failing}, subresource="status", api_version=f"{group}/v1")
    stack.because("NotHealthy", "Widget/w: Broken")
    assert not proxy.seen("/widgets/w")


def test_string_data_is_repaired_and_its_dropped_keys_go(ns, stack):
    stack.install(manifest("Secret", "s", stringData={"a": "1", "b": "2"}))
    ns.patch("Secret", "s", {"data": {"a": b64("9")}})
    eventually(lambda: ns.get("Secret", "s")["data"]["a"] == b64("1"))

    stack.install(manifest("Secret", "s", stringData={"a": "1"}))
    assert ns.get("Secret", "s")["data"] == {"a": b64("1")}


def test_an_aggregated_role_is_not_wiped(ns, proxy, stack):
    selectors = [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]
    aggregation = {"clusterRoleSelectors": selectors}
    stack.install(manifest("ClusterRole", ns.name, aggregationRule=aggregation, rules=[]))
    eventually(lambda: ns.get("ClusterRole", ns.name).get("rules"))
    version = ns.version("ClusterRole", ns.name)

    await_verification(stack, proxy, f"clusterroles/{ns.name}")
    assert ns.version("ClusterRole", ns.name) == version


def test_a_new_version_with_the_same_content_is_no_repair(ns, proxy, stack):
    """The API server stores a claim anew when it is applied for the second time."""
    stack.apply(action("main", claim("data"), wait=False)).ready()
    await_verification(stack, proxy, "persistentvolumeclaims/data")
    assert stack.repairs() == 0


def test_a_manifest_with_an_empty_list_is_not_written_for_nothing(ns, proxy, stack):
    """Kubernetes 1.30 would make a new version of it each time."""
    wanted = deployment("d", replicas=0)
    wanted["spec"]["template"]["spec"]["containers"][0]["env"] = []
    stack.install(wanted)

    await_verification(stack, proxy, "deployments/d")
    assert all("dryRun" in line for line in proxy.seen("^PATCH .*/deployments/d"))
    assert stack.repairs() == 0


def test_changes_that_leave_our_managed_fields_alone(ns, stack):
    wanted = deployment("d", replicas=0)
    steps = [{"name": name, "image": "x"} for name in ("one", "two")]
    wanted["spec"]["template"]["spec"]["initContainers"] = steps
    stack.install(wanted, config_map("a", x="1"))

    def order():
        pod = ns.get("Deployment", "d")["spec"]["template"]["spec"]
        return [step["name"] for step in pod["initContainers"]]

    path = "/spec/template/spec/initContainers"
    ns.patch("Deployment", "d", [{"op": "move", "from": f"{path}/0", "path": f"{path}/1"}])
    eventually(lambda: order() == ["one", "two"])

    marks = {key: ns.get("ConfigMap", "a")["metadata"][key] for key in ("labels", "annotations")}
    ns.apply(manifest("ConfigMap", "a", metadata=marks, data={"x": "2"}), manager="evenkeel")
    eventually(lambda: ns.data("a") == {"x": "1"})


def test_an_edited_named_port_is_repaired(ns, stack):
    stack.install(service("s"))
    uid = ns.uid("Service", "s")

    ns.patch("Service", "s", [{"op": "replace", "path": "/spec/ports/0/port", "value": 83}])
    stack.until(lambda status: status["drift"]["repairs"] == 1)
    live = ns.get("Service", "s")
    assert [port["port"] for port in live["spec"]["ports"]] == [80]
    assert live["metadata"]["uid"] == uid
    assert [entry["operation"] for entry in live["metadata"]["managedFields"]] == ["Apply"]


def test_filled_in_placeholders_are_not_undone(ns, proxy, stack):
    hook = {
        "name": "a.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/", "caBundle": "Cg=="},
    }
    kind = "ValidatingWebhookConfiguration"
    stack.install(manifest(kind, ns.name, webhooks=[hook]), manifest("Secret", "s", data={"k": ""}))

    fill = {"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": b64("real")}
    ns.patch(kind, ns.name, [fill], manager="injector")
    ns.patch("Secret", "s", {"data": {"k": b64("real")}}, manager="injector")
    await_verification(stack, proxy, f"validatingwebhookconfigurations/{ns.name}")

    assert ns.get(kind, ns.name)["webhooks"][0]["clientConfig"]["caBundle"] == b64("real")
    assert ns.get("Secret", "s")["data"] == {"k": b64("real")}
    assert stack.repairs() == 0


def test_ignored_paths_are_set_at_creation_and_then_left(ns, stack):
    drift = {"ignore": [{"kind": "ConfigMap", "name": "a", "paths": ["/data/x", "/data/y"]}]}
    stack.install(config_map("a", x="1", y="1", z="1"), drift=drift)

    ns.patch("ConfigMap", "a", {"data": {"x": "mine", "z": "mine"}})
    eventually(lambda: ns.data("a") == {"x": "mine", "y": "1", "z": "1"})
    stack.install(config_map("a", x="2", y="2", z="2"), drift=drift)
    assert ns.data("a") == {"x": "mine", "y": "1", "z": "2"}

    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.data("a") == {"x": "2", "y": "2", "z": "2"})


def test_an_ignored_path_may_lead_through_a_list(ns, stack):
    path = "/spec/template/spec/containers/0/image"
    drift = {"ignore": [{"kind": "Deployment", "paths": [path]}]}
    stack.install(deployment("d", replicas=0, minReadySeconds=1), drift=drift)

    edits = [(path, "mine"), ("/spec/minReadySeconds", 2)]
    ns.patch("Deployment", "d", [{"op": "replace", "path": p, "value": v} for p, v in edits])
    eventually(lambda: ns.get("Deployment", "d")["spec"]["minReadySeconds"] == 1)
    assert image_of(ns.get("Deployment", "d")) == "mine"


def test_a_wholly_ignored_object_is_only_created(ns, stack):
    drift = {"ignore": [{"name": "a"}]}
    stack.install(config_map("a", x="1"), config_map("canary"), drift=drift)

    ns.patch("ConfigMap", "a", {"data": {"x": "mine"}})
    settle(stack)
    stack.install(config_map("a", x="2"), config_map("canary"), drift=drift)
    assert ns.data("a") == {"x": "mine"}


def test_report_mode_says_so_and_changes_nothing(ns, operator, stack):
    objects = [config_map("a", x="1"), config_map("b"), config_map("c", x="1")]
    stack.install(*objects, drift={"mode": "Report"})
    ns.patch("ConfigMap", "a", {"data": {"x": "2"}}, manager="vandal")
    ns.delete("ConfigMap", "b")
    ns.patch("ConfigMap", "c", {"data": {"added": "1"}})

    differing = {"count": 2, "objects": ["ConfigMap/a", "ConfigMap/b"]}
    stack.until(lambda status: status["drift"].get("differing") == differing)
    stack.event("Drifted", "ConfigMap/a", "vandal")
    operator.start()
    stack.reconcile()
    assert stack.status["drift"] == {"repairs": 0, "differing": differing}
    assert ns.data("a") == {"x": "2"} and not ns.get("ConfigMap", "b")

    stack.set(drift={"mode": "Repair"}).until(lambda status: status["drift"]["repairs"] == 2)
    assert ns.data("a") == {"x": "1"}


def test_a_held_object_is_not_repaired_updated_or_pruned(ns, stack):
    stack.install(config_map("a", x="1"), config_map("b"), config_map("canary"))
    for name in "ab":
        ns.annotate("ConfigMap", name, "evenkeel.dev/hold", "true")
    ns.patch("ConfigMap", "a", {"data": {"x": "by hand"}})
    settle(stack)

    status = stack.install(config_map("a", x="2"), config_map("canary")).status
    assert status["drift"]["held"]["objects"] == ["ConfigMap/a", "ConfigMap/b"]
    assert ns.data("a") == {"x": "by hand"} and owner_of(ns.get("ConfigMap", "b"))

    for name in "ab":
        ns.annotate("ConfigMap", name, "evenkeel.dev/hold", None)
    eventually(lambda: ns.data("a") == {"x": "2"} and not ns.get("ConfigMap", "b"))


def test_a_fight_is_named_and_slows_only_its_own_object(ns, stack):
    stack.install(config_map("a", x="1"), config_map("canary"))

    def fight():
        ns.patch("ConfigMap", "a", {"data": {"x": "2"}}, manager="rival")
        return stack.events("Contested")

    assert "rival" in eventually(fight)[0]["message"]
    settle(stack)
    eventually(lambda: ns.data("a") == {"x": "1"})


def test_suspend_touches_nothing_and_goes_on_reporting(ns, stack):
    stack.install(config_map("a"), version="1")
    stack.set(suspend=True).because("Ready", "suspended")
    ns.delete("ConfigMap", "a")
    stack.because("Missing", "ConfigMap/a: missing")

    stack.set(version="2").because("Suspended")
    assert not ns.get("ConfigMap", "a")
    stack.set(suspend=False).ready("2")
    assert ns.get("ConfigMap", "a")


def test_resuming_does_not_undo_a_fix_that_the_new_revision_holds(ns, stack, pods):
    def actions(image, value):
        fixed = action("second", config_map("a", x=value), needs=["first"])
        return action("first", deployment("d", image)), fixed

    stack.apply(*actions("runs", "broken")).ready()
    stack.set(suspend=True).because("Ready", "suspended")
    ns.patch("ConfigMap", "a", {"data": {"x": "fixed"}})

    stack.apply(*actions("slow", "fixed"), suspend=False).because("NotHealthy", "Deployment/d")
    assert ns.data("a") == {"x": "fixed"}
    eventually(lambda: pods.runs_of("d") == 2)
    pods.report("d", "runs")
    assert stack.ready()["drift"]["repairs"] == 0
