"""What counts as an outage, which connections are cut, and how many are opened."""

import contextlib
from pathlib import Path

import pytest
from harness import eventually
from harness.etcd import etcd_paused
from harness.fleet import kubeconfig, kubeconfig_secret, new_tenant
from harness.objects import config_map, definition, deployment, widget
from harness.proxy import Relay
from harness.stack import Stack, action

CUT = "cut a silent connection"


@pytest.mark.parametrize("code", [500, 503, 504])
@pytest.mark.timings(connectionProbe="1s")
def test_errors_for_one_object_delay_no_other_rollback(ns, proxy, operator, stack, code):
    stack.install(config_map("a"))
    fault = proxy.inject("^PATCH .*/configmaps/refused", code, times=10_000)
    Stack(ns, "other").apply(action("main", config_map("refused"), timeout="1h"))
    eventually(lambda: fault.hits)

    stack.apply(action("main", deployment("d"), timeout="5s")).because("RolledBack")
    assert proxy.seen("^GET /readyz") and "is unavailable" not in operator.log()


@pytest.mark.timings(connectionProbe="1s", connectionCut="10s")
def test_a_server_without_etcd_is_an_outage(own_cluster, ns, operator, stack):
    stack.install(config_map("a"))

    with etcd_paused(own_cluster):
        eventually(lambda: "the API server cannot reach etcd" in operator.log())
    stack.install(config_map("b"))


@pytest.mark.timings(connectionProbe="500ms", connectionCut="4s")
def test_quiet_watches_behind_an_http_1_proxy_are_not_cut(ns, proxy, operator, stack):
    stack.install(config_map("a"))
    eventually(lambda: proxy.seen("/configmaps.*watch=true"))
    watches, probes = proxy.seen("watch=true"), len(proxy.seen("^GET /readyz"))

    # Probes are at least half a second apart, so these outlast the limit on silence.
    eventually(lambda: len(proxy.seen("^GET /readyz")) >= probes + 10)
    assert proxy.seen("watch=true") == watches and CUT not in operator.log()


def open_sockets(operator):
    """Its TCP sockets, by their inodes."""
    folder = Path(f"/proc/{operator.process.pid}")
    connected = {line.split()[9] for line in (folder / "net/tcp").read_text().splitlines()[1:]}
    links = []
    for descriptor in (folder / "fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.append(str(descriptor.readlink()))
    return {inode for inode in connected if f"socket:[{inode}]" in links}


@pytest.mark.long
@pytest.mark.timings(connectionProbe="250ms", connectionCut="6s", watchBackoff="500ms")
def test_watches_on_120_kinds_keep_two_sockets_at_rest_and_after_a_restart(
    own_cluster, ns, idle_operator, group
):
    groups = [f"g{number}.{group}" for number in range(120)]
    for each in groups:
        ns.create(definition(each))
    idle_operator.start("--log-level", "debug")
    Stack(ns).apply(action("main", *(widget(each, "w") for each in groups))).ready(timeout=120)

    def probes():
        return idle_operator.log().count("path=/readyz")

    # There are at most four probes a second, so this outlasts the limit on silence.
    sockets, before = open_sockets(idle_operator), probes()
    eventually(lambda: probes() >= before + 30)
    assert len(sockets) == 2 and open_sockets(idle_operator) == sockets

    own_cluster.restart()
    for each in groups:
        ns.delete("Widget", "w", f"{each}/v1")
    for each in groups:
        eventually(lambda version=f"{each}/v1": ns.get("Widget", "w", version))
    assert len(open_sockets(idle_operator)) == 2


def test_the_metrics_of_a_cluster_go_with_its_last_stack(cluster, ns, idle_operator):
    """A relay gives the cluster a second address, which two credentials share."""
    relay = Relay(cluster)
    idle_operator.start_listening()

    def install(name, token, port):
        ns.create(kubeconfig_secret(name, kubeconfig(cluster, token, port)))
        spec = {"kubeconfig": {"secretRef": {"name": name}}, "targetNamespace": there.name}
        return Stack(ns, name).install(config_map(name), **spec)

    def counted(port, code):
        series = f'_total{{code="{code}",host="127.0.0.1:{port}",method="PATCH"}}'
        return series in idle_operator.fetch("/metrics")[1]

    there, token = new_tenant(cluster, f"{ns.name}-there")
    first, last = install("first", token, relay.port), install("last", cluster.token, relay.port)
    at_home = install("at-home", token, cluster.port)

    first.delete()
    at_home.delete()
    last.reconcile()
    assert counted(relay.port, 201) and counted(cluster.port, 201)
    last.delete()
    eventually(lambda: f':{relay.port}"' not in idle_operator.fetch("/metrics")[1])
    assert counted(cluster.port, 201)
    relay.close()
