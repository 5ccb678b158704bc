"""The tools in the default image, and the overlay with NATS."""

import os
import shutil

import pytest
from harness import ROOT, eventually
from harness.files import Repository, chart, run
from harness.objects import b64, config_map, manifest
from harness.servers import SshServer
from harness.stack import from_source

pytestmark = pytest.mark.xdist_group("first-node")


def install_a_patched_chart(ns, stack):
    ns.create(
        manifest("ConfigMap", "chart", binaryData={"c.tgz": b64(chart(a=config_map("a", x="1")))})
    )
    patch = {"patch": '[{"op": "add", "path": "/data/y", "value": "2"}]', "target": {"name": "a"}}

    stack.apply(from_source({"configMap": {"name": "chart"}}, kustomize={"patches": [patch]}))
    stack.ready(timeout=120)
    assert ns.data("a") == {"x": "1", "y": "2"}


def test_the_image_has_helm_and_kustomize(ns, stack):
    install_a_patched_chart(ns, stack)


def test_the_image_has_git_and_ssh(node, ns, stack, tmp_path):
    Repository(tmp_path / "app").commit({"a.yaml": config_map("a")})
    with node.network():
        server = SshServer(tmp_path, node.host)
    try:
        keys = {"identity": server.identity, "known_hosts": server.known_hosts}
        ns.create(manifest("Secret", "key", stringData=keys))
        source = {"url": f"{server.url}{tmp_path}/app", "secretRef": {"name": "key"}}
        stack.apply(from_source({"git": source})).ready()
    finally:
        server.stop()

    name = node.leader()["metadata"]["name"]
    helper = ["exec", name, "--", "git", "ls-remote", "https://127.0.0.1:1/app"]
    assert "Failed to connect" in node.system.kubectl(*helper, check=False).stderr


def import_nats(node, folder):
    """Debian's server, under the name of the official image."""
    program = os.path.realpath(shutil.which("nats-server"))
    libraries = [word for word in run("ldd", program).split() if word.startswith("/")]
    for source, target in [(program, "/nats-server"), *zip(libraries, libraries, strict=True)]:
        (folder / "files" / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / "files" / target[1:])
    pack = 'source "$0" && pack_image files docker.io/library/nats:2.10.29 nats.tar 0 /nats-server'
    run("bash", "-c", pack, ROOT / "hack/lib.sh", cwd=folder)
    run(ROOT / "hack/node", "import", node.directory, folder / "nats.tar")


def test_the_overlay_renders_in_workers_that_have_no_token(node, ns, stack, tmp_path):
    import_nats(node, tmp_path)
    node.system.create(manifest("Secret", "evenkeel-nats", stringData={"token": "some-token"}))
    overlay = ["--server-side", "--force-conflicts", "-k", ROOT / "overlays/nats"]
    assert node.kubectl("apply", *overlay).stderr == ""

    # The node has no cluster DNS.
    address = node.system.get("Service", "evenkeel-nats")["spec"]["clusterIP"]
    alias = {
        "spec": {
            "template": {"spec": {"hostAliases": [{"ip": address, "hostnames": ["evenkeel-nats"]}]}}
        }
    }
    try:
        for name in ("evenkeel", "evenkeel-render"):
            node.system.patch("Deployment", name, alias)
        node.await_operator()
        install_a_patched_chart(ns, stack)

        workers = ["-l", "app.kubernetes.io/name=evenkeel-render"]
        eventually(lambda: "took a job" in node.system.kubectl("logs", *workers).stdout)
        for pod in node.system.list("Pod", labelSelector=workers[1]):
            assert [volume["name"] for volume in pod["spec"]["volumes"]] == ["scratch"]
    finally:
        node.install()
        node.system.kubectl("delete", "deployment", "evenkeel-render", "evenkeel-nats")
