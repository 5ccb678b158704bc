"""Published charts and kustomizations by every source, beside what their own tools make."""

import json

import pytest
from harness.cluster import Scope
from harness.files import read_folder, run, tarball
from harness.objects import b64, manifest
from harness.stack import Stack, from_source

KINDS = ["Deployment", "Service", "HorizontalPodAutoscaler", "ServiceAccount", "Pod"]
BOOKKEEPING = (
    "app.kubernetes.io/managed-by",
    "evenkeel.dev/",
    "meta.helm.sh/",
    "kubectl.kubernetes.io/",
    "deployment.kubernetes.io/",
)


def essence(scope):
    """What is in a namespace, without what must differ between two of them."""
    found = {}
    for kind in KINDS:
        for live in scope.list(kind):
            metadata, spec = live["metadata"], live.get("spec", {})
            marks = metadata.get("labels", {}) | metadata.get("annotations", {})
            if metadata["name"] != "default" and "ownerReferences" not in metadata:
                found[kind, metadata["name"]] = (
                    {k: v for k, v in marks.items() if not k.startswith(BOOKKEEPING)},
                    {
                        k: v
                        for k, v in spec.items()
                        if k not in ("clusterIP", "clusterIPs", "replicas")
                    },
                )
    return found


def new_scope(ns, suffix):
    ns.create(manifest("Namespace", f"{ns.name}-{suffix}"))
    return Scope(ns.cluster, f"{ns.name}-{suffix}")


def assert_all_equal(ns, reference, sources, **fields):
    installs = {name: (new_scope(ns, name), Stack(ns, name)) for name in sources}
    for name, (scope, stack) in installs.items():
        stack.apply(from_source(sources[name], wait=False, **fields), targetNamespace=scope.name)
    assert len(essence(reference)) >= 2
    for name, (scope, stack) in installs.items():
        stack.ready(timeout=120)
        assert essence(scope) == essence(reference), name


def common_sources(ns, site, repository, package, folder):
    ns.create(manifest("ConfigMap", "source", binaryData={"source.tgz": b64(package)}))
    ns.create(manifest("Secret", "source", data={"source.tgz": b64(package)}))
    site.files["/source.tgz"] = package
    repository.commit(read_folder(folder, "deploy/podinfo/") | {"go.mod": ""})
    return {
        "config-map": {"configMap": {"name": "source"}},
        "secret": {"secret": {"name": "source"}},
        "http": site.source("http", "/source.tgz"),
        "git": site.source("git", "/git/app") | {"path": "deploy/podinfo"},
    }


@pytest.mark.long
def test_podinfos_chart(cluster, corpus, ns, site, repository, registry, operator, tmp_path):
    run("helm", "package", corpus / "podinfo-chart", "--destination", tmp_path)
    package = next(tmp_path.glob("podinfo-*.tgz"))
    version = package.stem.removeprefix("podinfo-")
    registry.helm_push(package)
    site.add_charts("podinfo", {version: package.read_bytes()})
    reference = new_scope(ns, "reference")
    helm = ["helm", "--kubeconfig", cluster.kubeconfig, "-n", reference.name]
    run(*helm, "install", "web", package, "--set", "redis.enabled=true")

    in_registry = {"repository": f"oci://{registry.host}/team", "secretRef": {"name": "registry"}}
    sources = common_sources(ns, site, repository, package.read_bytes(), corpus / "podinfo-chart")
    sources["oci"] = registry.source(f"podinfo:{version}")
    sources["chart"] = site.source("chart", "/charts", name="podinfo", version=version)
    sources["chart-oci"] = {"chart": in_registry | {"name": "podinfo", "version": ">=6"}}
    assert_all_equal(
        ns, reference, sources, helm={"releaseName": "web", "values": {"redis": {"enabled": True}}}
    )


def test_podinfos_kustomization(corpus, ns, site, repository, registry, operator):
    folder = corpus / "podinfo-kustomize"
    registry.oras_push(corpus, "v1", folder.name)
    reference = new_scope(ns, "reference")
    reference.kubectl("apply", "-k", folder)

    sources = common_sources(ns, site, repository, tarball(read_folder(folder)), folder)
    assert_all_equal(ns, reference, sources | {"oci": registry.source("app:v1")})


def test_kube_prometheus_from_git_with_one_patched_field(
    own_cluster, corpus, site, repository, stack
):
    repository.commit(read_folder(corpus / "kube-prometheus", "manifests/"))
    replicas = json.dumps([{"op": "replace", "path": "/spec/replicas", "value": 5}])
    kustomize = {"patches": [{"patch": replicas, "target": {"kind": "Prometheus"}}]}
    source = site.source("git", "/git/app") | {"path": "manifests"}

    status = stack.apply(from_source(source, wait=False, kustomize=kustomize)).ready(timeout=300)
    prometheus = Scope(own_cluster, "monitoring").get(
        "Prometheus", "k8s", "monitoring.coreos.com/v1"
    )
    assert prometheus["spec"]["replicas"] == 5 and status["objectCount"] > 100
