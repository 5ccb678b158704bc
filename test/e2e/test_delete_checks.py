"""A delete checks its reasons when it is sent, and kinds that change under a Stack lose nothing."""

import pytest
from harness import eventually
from harness.backup import as_backed_up
from harness.objects import annotated, config_map, definition, manifest, widget, workload
from harness.stack import Stack, action


def frozen(value):
    wanted = manifest("ConfigMap", "frozen", data={"x": value}, immutable=True)
    return annotated(wanted, replace="true")


def test_a_replacement_that_failed_once_is_decided_anew(ns, proxy, stack):
    stack.install(frozen("1"))
    uid = ns.uid("ConfigMap", "frozen")

    def protect():
        ns.annotate("ConfigMap", "frozen", "evenkeel.dev/prune", "false")

    fault = proxy.inject("^DELETE .*/configmaps/frozen", 500, before=protect)
    stack.apply(action("main", frozen("2"), timeout="2s"), onFailure={"retryDelay": "1h"})
    stack.until(lambda status: status["history"][0]["state"] != "Partial" and fault.hits)
    assert (ns.uid("ConfigMap", "frozen"), ns.data("frozen")) == (uid, {"x": "1"})


def test_a_deletion_stops_when_its_policy_changes_between_two_batches(ns, proxy, stack):
    names = [f"c{index}" for index in range(100)]
    stack.install(*map(config_map, names))

    proxy.inject("^DELETE .*/configmaps/", before=lambda: stack.set(deletionPolicy="Orphan"))
    stack.delete()
    assert sum(ns.get("ConfigMap", name) is not None for name in names) == 100 - 64


def test_nothing_is_pruned_for_a_spec_that_a_lagging_watch_has_yet_to_replace(ns, proxy, stack):
    stack.install(config_map("a", x="1"), config_map("b"), version="1")
    uid = ns.uid("ConfigMap", "b")

    def take_it_back():
        proxy.flowing.clear()
        stack.apply(action("main", config_map("a", x="3"), config_map("b")), version="3")

    fault = proxy.inject(r"^PATCH .*/configmaps/a\?(?!.*dryRun)", before=take_it_back)
    stack.apply(action("main", config_map("a", x="2")), version="2")
    eventually(lambda: fault.hits and (ns.data("a") == {"x": "3"} or not ns.get("ConfigMap", "b")))
    proxy.flowing.set()
    stack.ready("3")
    assert ns.uid("ConfigMap", "b") == uid


def test_a_stuck_pod_stays_for_a_suspension_that_a_lagging_watch_has_yet_to_show(
    ns, pods, proxy, stack
):
    def suspend_unseen():
        proxy.held_watches = ["/stacks"]
        stack.set(suspend=True)

    stack.install(workload("StatefulSet", "db", "runs"))
    bad = action("main", workload("StatefulSet", "db", "missing"), timeout="3s")
    stack.apply(bad, onFailure={"retryDelay": "1h"}).because("NotHealthy", "ImagePullBackOff")
    proxy.inject(r"^PATCH .*/statefulsets/db\?(?!.*dryRun)", before=suspend_unseen)

    def has_seen_it():
        found = stack.get()
        is_current = found["status"]["observedGeneration"] == found["metadata"]["generation"]
        return is_current and found["spec"].get("suspend")

    eventually(lambda: proxy.seen("^DELETE .*/pods/") or has_seen_it())
    assert not proxy.seen("^DELETE .*/pods/")


def test_a_delete_that_cannot_be_checked_waits_and_is_reported(ns, proxy, stack):
    stack.install(config_map("a"), config_map("b"))
    fault = proxy.inject("^GET .*/secrets/evenkeel.app.ledger", 500, times=10**6)

    stack.apply(action("main", config_map("a"))).because("Unreachable", "cannot read the ledger")
    assert ns.get("ConfigMap", "b")
    fault.times = 0
    stack.event("Pruned", "ConfigMap/b")
    stack.ready()


def test_state_stays_for_a_stack_that_is_restored_as_its_deletion_ends(ns, proxy, stack):
    def restore():
        ns.patch("Stack", "app", {"metadata": {"finalizers": None}})
        ns.create(backup)

    stack.install(config_map("a"), deletionPolicy="Orphan")
    backup, names = as_backed_up(stack.get()), stack.state_secrets()
    uids = [ns.uid("Secret", name) for name in names]
    stack.refresh()

    uid = ns.uid("Stack", "app")
    proxy.inject(rf"^GET .*/{ns.name}/secrets\?", before=restore)
    ns.delete("Stack", "app")
    eventually(lambda: ns.uid("Stack", "app") not in (None, uid))
    stack.ready()
    assert [ns.uid("Secret", name) for name in names] == uids


def define(cluster, ns, group, scope):
    ns.create(definition(group, scope=scope))
    path = f"/apis/{group}/v1"

    def is_served():
        found = cluster.kubectl("get", "--raw", path, check=False).stdout
        return f'"namespaced":{str(scope == "Namespaced").lower()}' in found

    eventually(is_served)


@pytest.mark.parametrize(
    ("before", "after"), [("Namespaced", "Cluster"), ("Cluster", "Namespaced")]
)
def test_a_crd_may_come_back_with_the_other_scope(cluster, ns, group, proxy, stack, before, after):
    define(cluster, ns, group, before)
    stack.install(widget(group, "w"))

    stack.set(suspend=True).ready()
    proxy.flowing.clear()
    ns.delete("CustomResourceDefinition", f"widgets.{group}")
    eventually(lambda: not ns.get("CustomResourceDefinition", f"widgets.{group}"))
    define(cluster, ns, group, after)
    proxy.flowing.set()

    def widgets():
        return cluster.request("GET", f"/apis/{group}/v1/widgets")["items"]

    stack.set(suspend=False)
    (created,) = eventually(widgets)
    assert ("namespace" in created["metadata"]) == (after == "Namespaced")
    stack.install(widget(group, "w", size="2"))
    Stack(ns, "other").install(widget(group, "x")).delete()
    assert [found["metadata"]["uid"] for found in widgets()] == [created["metadata"]["uid"]]
    stack.delete()
    assert not widgets()


def test_objects_of_a_kind_that_is_not_served_stay_in_the_inventory(cluster, ns, group, stack):
    def serve(served):
        patch = [{"op": "replace", "path": "/spec/versions/0/served", "value": served}]
        ns.patch("CustomResourceDefinition", f"widgets.{group}", patch)

    define(cluster, ns, group, "Namespaced")
    stack.install(config_map("a"), widget(group, "w"))
    serve(False)
    stack.because("UnknownKind")

    stack.install(config_map("a", x="2"))
    stack.reconcile()
    serve(True)
    stack.event("Pruned", "Widget")
    assert not cluster.request("GET", f"/apis/{group}/v1/widgets")["items"]


def test_a_kind_that_has_gone_with_its_crd_does_not_hold_a_deletion(cluster, ns, group, stack):
    define(cluster, ns, group, "Namespaced")
    stack.install(widget(group, "w"))
    ns.delete("CustomResourceDefinition", f"widgets.{group}")

    stack.because("UnknownKind")
    stack.delete()
