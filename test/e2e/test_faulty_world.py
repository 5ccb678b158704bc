"""Every kind of fault at once. `--storms` says for how many rounds, and `--seed` picks them."""

import signal

from harness import eventually
from harness.objects import manifest
from harness.operator import Operator
from harness.pods import Pods
from harness.proxy import write_kubeconfig
from harness.world import World

EVENTS = 25


def times_started(operator):
    return operator.log().count("msg=started")


def freeze_past_the_lease(world, leader, standby):
    """They change places."""
    starts = times_started(standby)
    leader.process.send_signal(signal.SIGSTOP)
    try:
        while times_started(standby) == starts:
            world.rage(5)
            assert standby.process.poll() is None, standby.log()[-6000:]
    finally:
        leader.process.send_signal(signal.SIGCONT)
    world.counts["frozen leaders"] += 1
    world.rage(EVENTS)
    await_exit(leader)


def await_exit(operator):
    process, operator.process = operator.process, None
    assert process.wait(timeout=60) == 1, operator.log()[-6000:]
    assert "lost the Lease" in operator.log().splitlines()[-1], operator.log()[-6000:]


def stand_by(operator):
    before = operator.log().count("standing by")
    operator.start("--leader-elect")
    eventually(lambda: operator.log().count("standing by") > before)


def test_it_converges_and_loses_nothing(
    request, own_cluster, ns, proxy, idle_operator, tmp_path, record_property
):
    ns.create(manifest("Namespace", "evenkeel-system"))
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", own_cluster, proxy.port)
    leader, standby = idle_operator, Operator(kubeconfig, tmp_path / "standby.log")
    leader.start("--leader-elect", kubeconfig=kubeconfig)
    pods = Pods(ns)
    request.addfinalizer(standby.stop)
    request.addfinalizer(pods.stop)
    world = World(ns, proxy, request.config.getoption("seed"))

    for _ in range(request.config.getoption("storms")):
        world.rage(EVENTS)
        stand_by(standby)
        freeze_past_the_lease(world, leader, standby)
        leader, standby = standby, leader

        # Without the Lease, which an outage of ten seconds would cost it.
        leader.start()
        world.rage(EVENTS)
        with pods.paused:
            own_cluster.restart()
        world.counts["restarts of the API server, with compaction"] += 1
        world.rage(EVENTS)
        world.calm_down()
        leader.start("--leader-elect")
        world.calm_down()
    world.end()

    for name, count in world.counts.items():
        record_property(f"faults: {name}", count)
