"""Restores of etcd under a running operator."""

import pytest
from harness import eventually
from harness.cluster import Cluster, Scope
from harness.etcd import restore_snapshot, save_snapshot
from harness.fleet import kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import config_map, manifest
from harness.operator import Operator
from harness.stack import Stack

pytestmark = pytest.mark.long

REMOTE = {"kubeconfig": {"secretRef": {"name": "target"}}}
NOTICED = "resourceVersions went back"


def run_ahead(scope, name):
    """Leaves the ConfigMap at a version that a restored cluster will not reach during the test."""
    for count in range(300):
        scope.annotate("ConfigMap", name, "count", str(count))


def assert_it_repairs_and_updates(stack, there, **spec):
    there.delete("ConfigMap", "a")
    eventually(lambda: there.get("ConfigMap", "a"))
    stack.install(config_map("a", x="new"), **spec)
    assert there.data("a") == {"x": "new"}
    there.patch("ConfigMap", "a", {"data": {"x": "drifted"}})
    eventually(lambda: there.data("a") == {"x": "new"})


@pytest.mark.timings(restoreCheck="1h", watchBackoff="500ms")
def test_a_restore_is_noticed_when_the_watches_reconnect(own_cluster, ns, operator, stack):
    """The second Stack reaches the same cluster as a remote one, with a namespace's credential."""
    there, token = new_tenant(own_cluster, f"{ns.name}-there")
    ns.create(kubeconfig_secret("target", kubeconfig(own_cluster, token)))
    spec = {**REMOTE, "targetNamespace": there.name}
    stack.install(config_map("a", x="1"))
    remote = Stack(ns, "remote").install(config_map("a", x="1"), **spec)
    save_snapshot(own_cluster)
    run_ahead(ns, "a")
    there.annotate("ConfigMap", "a", "lost", "true")

    restore_snapshot(own_cluster)
    assert_it_repairs_and_updates(stack, ns)
    assert_it_repairs_and_updates(remote, there, **spec)
    assert NOTICED in operator.log()


@pytest.mark.timings(restoreCheck="1s", watchBackoff="500ms")
def test_a_restore_is_noticed_under_an_api_server_that_keeps_running(
    own_cluster, ns, operator, stack
):
    stack.install(config_map("a", x="1"))
    save_snapshot(own_cluster)
    run_ahead(ns, "a")

    restore_snapshot(own_cluster, restart_api_server=False)
    assert_it_repairs_and_updates(stack, ns)
    assert operator.log().count(NOTICED) == 1
    assert "restart the API server" in operator.log()


@pytest.mark.timings(restoreCheck="1s", watchBackoff="500ms")
def test_a_restore_of_another_cluster_is_noticed_without_an_outage(ns, operator, stack, tmp_path):
    with Cluster(tmp_path / "target") as target:
        there, token = new_tenant(target, ns.name)
        ns.create(kubeconfig_secret("target", kubeconfig(target, token)))
        stack.install(config_map("a", x="1"), **REMOTE)
        save_snapshot(target)
        run_ahead(there, "a")

        restore_snapshot(target, restart_api_server=False)
        assert_it_repairs_and_updates(stack, there, **REMOTE)


@pytest.mark.timings(restoreCheck="1h", watchBackoff="500ms")
def test_it_lists_again_although_the_versions_have_caught_up(own_cluster, ns, relay, operator):
    """A watch that resumed would hear of no change, and the cache would keep the lost object."""
    stack = Stack(ns).install(config_map("a", x="1"))
    ns.create(config_map("busy"))
    save_snapshot(own_cluster)
    stack.install(config_map("a", x="lost"))

    relay.refusing = True
    relay.cut()
    restore_snapshot(own_cluster)
    run_ahead(ns, "busy")
    relay.refusing = False
    eventually(lambda: NOTICED in operator.log() or "reason=StateRestored" in operator.log())
    stack.reconcile()
    assert ns.data("a") == {"x": "1"}
    assert_it_repairs_and_updates(stack, ns)


@pytest.mark.timings(restoreCheck="1h", leaseDuration="30s", watchBackoff="500ms")
def test_the_leader_stays_when_a_restore_brings_back_an_earlier_holder(
    own_cluster, ns, idle_operator, tmp_path
):
    system = Scope(own_cluster, "evenkeel-system")
    system.apply(manifest("Namespace", system.name))

    def holder():
        return system.get("Lease", "evenkeel")["spec"]["holderIdentity"]

    earlier = Operator(own_cluster.kubeconfig, tmp_path / "earlier.log", idle_operator.timings)
    earlier.start("--leader-elect")
    try:
        stack = Stack(ns).install(config_map("a", x="1"))
        save_snapshot(own_cluster)
    finally:
        earlier.stop()
    run_ahead(ns, "a")
    idle_operator.start("--leader-elect")
    stack.reconcile()
    leader = holder()

    restore_snapshot(own_cluster)
    eventually(lambda: holder() == leader)
    assert "the Lease went back" in idle_operator.log()
    assert_it_repairs_and_updates(stack, ns)
