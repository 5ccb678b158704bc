"""Stacks on another cluster."""

import socket

import pytest
from harness import eventually
from harness.cluster import ApiError, Scope
from harness.fleet import kubeconfig, kubeconfig_secret, new_tenant, new_token
from harness.objects import config_map, deployment, manifest, placed, service
from harness.proxy import FaultProxy, Relay
from harness.stack import Stack, action, condition

pytestmark = pytest.mark.timings(watchBackoff="1s")

REMOTE = {"kubeconfig": {"secretRef": {"name": "target"}}}


@pytest.fixture
def there(ns, targets):
    scope = Scope(targets[0], ns.name)
    scope.create(manifest("Namespace", ns.name))
    return scope


@pytest.fixture
def link(ns, there):
    relay = Relay(there.cluster)
    ns.create(kubeconfig_secret("target", kubeconfig(there.cluster, port=relay.port)))
    yield relay
    relay.close()


def is_unknown(stack, reason="ClusterUnreachable", *words):
    stack.because(reason, *words, timeout=90)
    statuses = [condition(stack.status, name)["status"] for name in ("Ready", "Available")]
    return set(statuses + [entry["status"] for entry in stack.actions().values()]) == {"Unknown"}


def test_it_installs_repairs_rolls_back_and_deletes_there_and_not_here(
    ns, there, link, operator, stack
):
    objects = [deployment("d", replicas=0), service("s")]
    check = {"object": {"apiVersion": "v1", "kind": "Service", "name": "s"}}
    stack.apply(action("main", *objects, checks=[check]), version="1", **REMOTE).ready()
    assert not ns.get("Service", "s") and there.list("Secret") == []
    version = ns.version("Stack", "app")
    operator.start()
    eventually(lambda: len(link.connections) > 1)

    assert ns.version("Stack", "app") == version
    for kind, name in (("Deployment", "d"), ("Service", "s")):
        uid = there.uid(kind, name)
        there.delete(kind, name)
        eventually(lambda k=kind, n=name, old=uid: there.uid(k, n) not in (None, old))

    stack.apply(action("main", deployment("d"), timeout="2s"), **REMOTE).because("RolledBack")
    assert there.get("Deployment", "d")["spec"]["replicas"] == 0
    with pytest.raises(ApiError, match="kubeconfig is immutable"):
        stack.apply(action("main", *objects))
    stack.delete()
    assert not there.get("Service", "s")


def test_one_credential_shares_a_connection_and_two_do_not(ns, there, link, operator):
    for name in "abc":
        Stack(ns, name).install(config_map(name), **REMOTE)
    assert len(link.connections) == 1

    _, token = new_tenant(there.cluster, f"{ns.name}-2")
    ns.create(kubeconfig_secret("other", kubeconfig(there.cluster, token, link.port)))
    other = {"kubeconfig": {"secretRef": {"name": "other"}}}
    Stack(ns, "d").apply(action("main", config_map("a")), **other).because("Forbidden")
    assert len(link.connections) == 2


def test_a_credential_for_some_namespaces_works_and_can_be_rotated(ns, targets, stack):
    home, token = new_tenant(targets[0], ns.name)
    proxy = FaultProxy(targets[0])
    ns.create(kubeconfig_secret("target", kubeconfig(targets[0], "expired", proxy.port)))
    stack.apply(action("main", config_map("a"), placed(service("s"), home.name)), **REMOTE)
    assert is_unknown(stack, "ClusterUnreachable", "refuses the kubeconfig's credentials")

    for fresh in (token, new_token(home)):
        ns.apply(kubeconfig_secret("target", kubeconfig(targets[0], fresh, proxy.port)))
        stack.ready()

        def watches_with_it(wanted=f"Bearer {fresh}"):
            sent = [
                h
                for line, h in proxy.requests
                if f"{home.name}/configmaps?" in line and "watch=" in line
            ]
            return any(headers["Authorization"] == wanted for headers in sent)

        eventually(watches_with_it)
        home.delete("ConfigMap", "a")
        eventually(lambda: home.get("ConfigMap", "a"))
    proxy.close()


@pytest.mark.parametrize(
    ("user", "settings", "words"),
    [
        ({"exec": {"command": "true"}}, {}, "exec is refused"),
        ({"auth-provider": {"name": "oidc"}}, {}, "auth-provider is refused"),
        ({"tokenFile": "token"}, {}, "tokenFile is refused"),
        ({"client-certificate": "a.crt"}, {}, "client-certificate is refused"),
        ({"client-key": "a.key"}, {}, "client-key is refused"),
        (None, {"certificate-authority": "ca.crt"}, "certificate-authority is refused"),
        (None, {"proxy-url": "socks5h://localhost/a.sock"}, "proxy-url can have no path"),
        (None, {"server": "http://127.0.0.1:1"}, "must start with https://"),
    ],
)
def test_a_kubeconfig_that_names_a_command_or_a_file_is_refused(
    ns, there, link, stack, user, settings, words
):
    stack.install(config_map("a"), **REMOTE)

    ns.apply(kubeconfig_secret("target", kubeconfig(there.cluster, user=user, **settings)))
    assert is_unknown(stack, "InvalidKubeconfig", "Secret target, key value", words)
    assert there.get("ConfigMap", "a")


@pytest.mark.long
@pytest.mark.timings(connectionProbe="6s", remoteProbeTimeout="5s", connectionCut="13s")
@pytest.mark.parametrize("fault", ["down", "silent"])
def test_an_outage_fails_no_update_holds_no_worker_and_is_caught_up(
    ns, there, link, operator, stack, fault
):
    operator.start("--workers", "1")
    local = Stack(ns, "local").install(config_map("here"))
    stack.install(config_map("a", x="1"), config_map("b"), version="1", **REMOTE)

    link.refusing = True
    link.cut() if fault == "down" else link.silence()
    stack.apply(
        action("main", config_map("a", x="2"), config_map("b"), timeout="3s"), version="2", **REMOTE
    )
    there.delete("ConfigMap", "b")
    ns.delete("ConfigMap", "here")
    local.event("Repaired")
    assert fault == "down" or condition(stack.status)["status"] != "Unknown"
    assert is_unknown(stack)

    link.refusing = False
    stack.ready("2")
    assert there.data("a") == {"x": "2"} and there.get("ConfigMap", "b")
    assert stack.history() == [("2", "Completed"), ("1", "Completed")] and not stack.events(
        "Failed"
    )


def test_deleting_a_stack_whose_cluster_is_gone_says_how_to_orphan(ns, there, link, stack):
    stack.install(config_map("a"), **REMOTE)
    link.refusing = True
    link.cut()

    ns.delete("Stack", "app")
    stack.because("ClusterUnreachable", "set spec.deletionPolicy to Orphan")
    stack.set(deletionPolicy="Orphan").gone()
    assert there.get("ConfigMap", "a") and stack.state_secrets() == []


def test_deleting_its_namespace_does_not_hang_on_the_lost_secret(ns, link, stack):
    stack.install(config_map("a"), **REMOTE)

    ns.delete("Namespace", ns.name)
    stack.gone()


@pytest.mark.timings(remoteProbeTimeout="1s")
def test_a_cluster_whose_name_does_not_resolve_in_time_is_unreachable(
    isolated, cluster, ns, idle_operator, tmp_path
):
    settings = tmp_path / "resolv.conf"
    settings.write_text("nameserver 127.0.0.53\noptions timeout:30 attempts:5\n")
    script = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    idle_operator.wrapper = ["unshare", "--mount", "sh", "-c", script, settings]
    ns.create(kubeconfig_secret("target", kubeconfig(cluster, server="https://silent.test")))

    with socket.socket(type=socket.SOCK_DGRAM) as name_server:
        name_server.bind(("127.0.0.53", 53))
        name_server.settimeout(60)
        idle_operator.start()
        stack = Stack(ns).apply(action("main", config_map("a")), **REMOTE)
        assert b"silent" in name_server.recv(512)
        stack.because("ClusterUnreachable")
        idle_operator.stop()
