import contextlib
import os
import secrets
from pathlib import Path

import pytest
from harness import eventually
from harness.cluster import ApiError, Cluster, Scope
from harness.files import Repository
from harness.objects import manifest
from harness.operator import Operator
from harness.pods import Pods
from harness.proxy import FaultProxy, Relay, write_kubeconfig
from harness.servers import Registry, Site, credentials
from harness.stack import Stack, new_namespace
from harness.webhook import Webhook


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    """One for each worker, because an operator acts on every Stack of its cluster."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def targets():
    """Two more control planes. No operator watches them for Stacks, so all workers use the same
    two at the same time: keep to namespaces of your own there."""
    folder = Path(os.environ["EVENKEEL_SHARED_CLUSTERS"])
    return [Cluster(folder / name).start_or_join() for name in "ab"]


@pytest.fixture
def isolated():
    if not os.environ.get("EVENKEEL_ISOLATED"):
        pytest.skip("needs a network namespace with only loopback, which hack/test could not make")


@pytest.fixture
def own_cluster(isolated, tmp_path):
    """For tests that would spoil a control plane for the others. Ask for it by name."""
    with Cluster(tmp_path / "cluster") as cluster:
        yield cluster


@pytest.fixture
def cluster(request):
    wanted = "own_cluster" if "own_cluster" in request.fixturenames else "shared_cluster"
    return request.getfixturevalue(wanted)


def forget_stacks(cluster):
    """Also deletes their ConfigMaps, which the operator of each later test would have to list."""
    namespaces = set()
    for kind in ("StackSet", "Stack"):
        for item in list_if_served(cluster, kind):
            scope, name = Scope(cluster, item["metadata"]["namespace"]), item["metadata"]["name"]
            scope.patch(kind, name, {"metadata": {"finalizers": None}})
            if "deletionTimestamp" not in item["metadata"]:
                scope.delete(kind, name)
            namespaces.add(scope.name)
    for namespace in namespaces:
        with contextlib.suppress(ApiError):  # a test's webhook may refuse it
            Scope(cluster, namespace).delete_all("ConfigMap", labelSelector="evenkeel.dev/stack")


def list_if_served(cluster, kind):
    try:
        return Scope(cluster, None).list(kind)
    except ApiError as error:
        if error.code != 404:
            raise
        return []


@pytest.fixture
def removable_crds(cluster):
    """For a test that deletes evenkeel's CRDs. They are put back afterwards."""
    yield
    forget_stacks(cluster)

    def none_is_being_deleted():
        found = Scope(cluster, None).list("CustomResourceDefinition")
        ours = [crd for crd in found if crd["spec"]["group"] == "evenkeel.dev"]
        return not any("deletionTimestamp" in crd["metadata"] for crd in ours)

    eventually(none_is_being_deleted)
    cluster.install_crds()


@pytest.fixture
def timings(request):
    """Those of the file's `timings` marker, and over them those of the test's."""
    chosen = {}
    for marker in reversed(list(request.node.iter_markers("timings"))):
        chosen |= marker.kwargs
    return chosen


@pytest.fixture
def idle_operator(request, cluster, timings, tmp_path):
    """Not started yet. Each test has its own, which must end with no leak."""
    operator = Operator(cluster.kubeconfig, tmp_path / "operator.log", timings)
    yield operator
    try:
        operator.stop()
    finally:
        print(operator.log()[-8000:])
        if "own_cluster" not in request.fixturenames:
            forget_stacks(cluster)


@pytest.fixture
def operator(request, idle_operator, cluster, tmp_path):
    """Running, and behind the proxy or the relay if the test asks for one."""
    for between in {"proxy", "relay"} & set(request.fixturenames):
        port = request.getfixturevalue(between).port
        idle_operator.kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", cluster, port)
    idle_operator.start()
    return idle_operator


@pytest.fixture
def proxy(cluster):
    proxy = FaultProxy(cluster)
    yield proxy
    proxy.flowing.set()
    proxy.held_watches = []
    proxy.close()


@pytest.fixture
def relay(cluster):
    relay = Relay(cluster)
    yield relay
    relay.close()


@pytest.fixture
def ns(cluster):
    return new_namespace(cluster, f"t-{secrets.token_hex(4)}")


@pytest.fixture
def group(ns):
    """An API group that no other test uses."""
    return f"{ns.name}.example.com"


@pytest.fixture
def stack(ns, operator):
    return Stack(ns)


@pytest.fixture
def pods(ns):
    pods = Pods(ns)
    yield pods
    pods.stop()


@pytest.fixture
def webhook(request, ns):
    """Registered and being called. Its parameter is the resource that it looks at."""
    kind = getattr(request, "param", "ConfigMap")
    webhook = Webhook(ns)
    ns.create(webhook.configuration(f"{kind.lower()}s"))
    probe = manifest(kind, "probe", metadata={"labels": {"evenkeel.dev/stack": "probe"}})

    def is_called():
        try:
            ns.cluster.request("POST", ns.path(kind), probe, dryRun="All")
        except ApiError:
            return False
        return webhook.reviews

    eventually(is_called)
    yield webhook
    ns.delete("ValidatingWebhookConfiguration", ns.name)
    webhook.close()


@pytest.fixture
def site(cluster, ns, tmp_path):
    """With its credentials in a Secret named access."""
    ns.create(credentials(cluster))
    site = Site(cluster, tmp_path / "repositories")
    yield site
    site.close()


@pytest.fixture
def repository(site):
    """At /git/app of the site."""
    return Repository(site.folder / "app")


@pytest.fixture
def registry(request, cluster, ns, site, tmp_path):
    """With its credentials in a Secret named registry. Its parameter is its kind of login."""
    registry = Registry(cluster, tmp_path, site, getattr(request, "param", "basic"))
    keys = {".dockerconfigjson": registry.docker_config, "username": None, "password": None}
    ns.create(credentials(cluster, "registry", **keys))
    yield registry
    registry.stop()


@pytest.fixture(scope="session")
def corpus():
    path = os.environ.get("EVENKEEL_CORPUS")
    if not path or not Path(path).is_dir():
        pytest.skip("EVENKEEL_CORPUS does not name a folder of published manifests")
    return Path(path)
