"""Leader election between two processes."""

import signal

import pytest
from harness import eventually
from harness.cluster import Scope
from harness.objects import config_map, manifest
from harness.operator import Operator
from harness.proxy import write_kubeconfig
from harness.stack import Stack

SHORT_LEASE = pytest.mark.timings(leaseDuration="8s")


@pytest.fixture
def system(cluster):
    scope = Scope(cluster, "evenkeel-system")
    scope.apply(manifest("Namespace", scope.name))
    yield scope
    scope.delete("Lease", "evenkeel")


@pytest.fixture
def leader(system, idle_operator, cluster, proxy, tmp_path):
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, proxy.port)
    idle_operator.start("--leader-elect", kubeconfig=kubeconfig)
    eventually(lambda: "started" in idle_operator.log())
    return idle_operator


@pytest.fixture
def standby(leader, cluster, tmp_path):
    operator = Operator(cluster.kubeconfig, tmp_path / "standby.log", leader.timings)
    operator.start_listening("--leader-elect")
    eventually(lambda: "standing by" in operator.log())
    yield operator
    operator.stop()


def lease(system):
    return system.get("Lease", "evenkeel")["spec"]


def exits_for_the_lease(operator):
    process, operator.process = operator.process, None
    return process.wait(timeout=60) == 1 and "lost the Lease" in operator.log()


def test_a_standby_is_ready_does_nothing_and_takes_over_at_sigterm(
    ns, system, proxy, leader, standby
):
    Stack(ns).install(config_map("a"))
    first = lease(system)
    eventually(lambda: lease(system)["renewTime"] > first["renewTime"])
    assert (first["leaseDurationSeconds"], first["leaseTransitions"]) == (15, 0)
    assert standby.fetch("/readyz") == (200, "ok\n") and "stack=" not in standby.log()
    assert 'leader_election_master_status{name="evenkeel"} 0' in standby.fetch("/metrics")[1]

    leader.stop()
    assert lease(system)["holderIdentity"] != first["holderIdentity"]
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.get("ConfigMap", "a"))
    assert lease(system)["leaseTransitions"] == 1


@SHORT_LEASE
def test_a_leader_that_cannot_renew_stops_before_its_lease_ends(system, proxy, leader, standby):
    holder = lease(system)["holderIdentity"]
    proxy.inject("^PATCH .*/leases/", 500, times=1000)

    eventually(lambda: "stopping" in leader.log())
    assert exits_for_the_lease(leader)
    eventually(lambda: lease(system)["holderIdentity"] != holder)
    eventually(lambda: "started" in standby.log())
    assert leader.time_of("stopping") < standby.time_of("started")


@SHORT_LEASE
def test_a_leader_that_was_frozen_writes_nothing_when_it_wakes(ns, proxy, leader, standby):
    Stack(ns).install(config_map("a"))
    leader.process.send_signal(signal.SIGSTOP)
    ns.delete("ConfigMap", "a")
    eventually(lambda: ns.get("ConfigMap", "a"))

    proxy.requests.clear()
    leader.process.send_signal(signal.SIGCONT)
    assert exits_for_the_lease(leader)
    assert proxy.seen("^(PATCH|POST|DELETE) (?!.*/leases/)") == []
