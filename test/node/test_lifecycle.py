"""The image, and installing, upgrading and uninstalling the operator."""

import subprocess
import tarfile

import pytest
import yaml
from harness import ROOT, eventually
from harness.objects import b64, config_map, manifest, owner_of
from harness.workloads import task, web

pytestmark = pytest.mark.xdist_group("first-node")

ALLOWED = "jsonpath={.status.disruptionsAllowed}"


def pods_of(ns):
    def facts(pod):
        return pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]

    return sorted(map(facts, ns.list("Pod")))


def test_the_image_is_small_and_the_pods_are_restricted(node):
    archive = ROOT / "build/evenkeel-slim-image.tar"
    assert archive.stat().st_size < 10 * 2**20
    with tarfile.open(archive) as image, tarfile.open(fileobj=image.extractfile("layer")) as layer:
        assert "./etc/ssl/certs/ca-certificates.crt" in layer.getnames()

    labels = node.system.get("Namespace", "evenkeel-system")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    assert node.install_warnings == "" and len(node.operators()) == 2
    container = node.operators()[0]["spec"]["containers"][0]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    eventually(lambda: "1" == node.system.kubectl("get", "pdb", "evenkeel", "-o", ALLOWED).stdout)
    service = node.system.get("Service", "evenkeel-metrics")["spec"]["clusterIP"]
    assert "leader_election_master_status" in eventually(
        lambda: node.fetch(service, 8080, "/metrics")
    )


def test_the_image_reads_utf16(ns, stack):
    text = yaml.safe_dump(config_map("a", x="é"), allow_unicode=True).encode("utf-16")
    ns.create(manifest("ConfigMap", "source", binaryData={"a.yaml": b64(text)}))

    stack.apply({"name": "main", "source": {"configMap": {"name": "source"}}}).ready()
    assert ns.data("a") == {"x": "é"}


def test_one_command_pushes_to_a_registry_and_upgrades_from_there(node, ns, stack, tmp_path):
    stack.install(web("1"))
    before = pods_of(ns)
    settings = {"version": 0.1, "storage": {"inmemory": {}}, "http": {"addr": "127.0.0.1:5000"}}
    (tmp_path / "registry.yaml").write_text(yaml.safe_dump(settings))
    with node.network():
        registry = subprocess.Popen(
            ["docker-registry", "serve", tmp_path / "registry.yaml"], stdout=subprocess.DEVNULL
        )
    try:
        eventually(lambda: node.fetch("127.0.0.1", 5000, "/v2/"))
        node.run(ROOT / "hack/install", "--insecure", "--slim", "localhost:5000/tools/evenkeel")
    finally:
        registry.kill()
        registry.wait()

    node.await_operator()
    for pod in node.operators():
        assert pod["spec"]["containers"][0]["image"].startswith("localhost:5000/tools/evenkeel@")
    stack.reconcile()
    assert pods_of(ns) == before

    remote = {"name": "main", "source": {"http": {"url": "https://127.0.0.1:1/app.yaml"}}}
    stack.apply(remote).because("SourceFailed", "needs evenkeel-render", "not the slim one")
    node.install()


def test_uninstalling_leaves_workloads_and_installing_takes_them_back(node, ns, stack):
    objects = [web("1"), task("once", "true")]
    stack.install(*objects)
    before = pods_of(ns)

    node.kubectl("delete", "-f", ROOT / "crds")
    node.kubectl("delete", "--ignore-not-found", "-k", ROOT / "manifests")
    assert pods_of(ns) == before and stack.state_secrets() == []
    assert owner_of(ns.get("Deployment", "web")) is None

    node.install()
    stack.install(*objects)
    assert pods_of(ns) == before and owner_of(ns.get("Deployment", "web")) == f"{ns.name}/app"


def test_uninstalling_in_the_wrong_order_costs_no_workload(node, ns, stack):
    stack.install(web("1"), deletionPolicy="DeleteAll")
    before = pods_of(ns)

    node.system.kubectl("delete", "deployment/evenkeel", "--cascade=foreground")
    node.kubectl("delete", "--wait=false", "--ignore-not-found", "-k", ROOT / "manifests")
    eventually(lambda: not ns.get("Namespace", "evenkeel-system"))
    node.kubectl("apply", "--server-side", "-k", ROOT / "manifests")
    eventually(lambda: not ns.get("CustomResourceDefinition", "stacks.evenkeel.dev"))

    node.install()
    stack.install(web("1"))
    assert pods_of(ns) == before


def test_the_operator_alone_can_be_taken_away_and_put_back(node, ns, stack):
    stack.install(web("1"), config_map("a"))
    before = pods_of(ns)

    node.system.kubectl("delete", "deployment/evenkeel", "--cascade=foreground")
    ns.delete("ConfigMap", "a")
    node.install()
    eventually(lambda: ns.get("ConfigMap", "a"))
    assert pods_of(ns) == before and len(stack.history()) == 1
