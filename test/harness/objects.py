"""Small manifests."""

import base64

from harness.cluster import api_version_of


def manifest(kind, name, api_version=None, metadata=None, **fields):
    return {
        "apiVersion": api_version or api_version_of(kind),
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
        **fields,
    }


def annotated(original, **annotations):
    marks = {f"evenkeel.dev/{key}": value for key, value in annotations.items()}
    return {**original, "metadata": {**original["metadata"], "annotations": marks}}


def placed(original, namespace):
    return {**original, "metadata": {**original["metadata"], "namespace": namespace}}


def owner_of(live):
    return live["metadata"].get("annotations", {}).get("evenkeel.dev/owner")


def b64(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def config_map(name, **data):
    return manifest("ConfigMap", name, data=data)


def account(name):
    return manifest("ServiceAccount", name)


def role(name, resources, verbs=("*",), groups=("",)):
    rule = {"apiGroups": list(groups), "resources": list(resources), "verbs": list(verbs)}
    return manifest("Role", name, rules=[rule])


def binding(name, role_name, account_name, namespace, cluster_wide=False, role_kind="ClusterRole"):
    return manifest(
        "ClusterRoleBinding" if cluster_wide else "RoleBinding",
        name,
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role_name},
        subjects=[{"kind": "ServiceAccount", "name": account_name, "namespace": namespace}],
    )


def service(name, port=80, **spec):
    return manifest("Service", name, spec={"ports": [{"name": "http", "port": port}], **spec})


def pod_template(name, image, **spec):
    containers = [{"name": "main", "image": image}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **spec}}


def workload(kind, name, image, **spec):
    selector = {"matchLabels": {"app": name}}
    return manifest(
        kind, name, spec={"selector": selector, "template": pod_template(name, image), **spec}
    )


def deployment(name, image="runs", **spec):
    return workload("Deployment", name, image, **spec)


def image_of(live):
    return live["spec"]["template"]["spec"]["containers"][0]["image"]


def job(name, image="succeeds", **spec):
    template = pod_template(name, image, restartPolicy="Never")
    return manifest("Job", name, spec={"backoffLimit": 0, "template": template, **spec})


def claim(name, size="1Gi", **spec):
    resources = {"requests": {"storage": size}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": resources, **spec}
    return manifest("PersistentVolumeClaim", name, spec=spec)


def definition(group, fields=("size",), versions=("v1",), scope="Namespaced", status=False):
    """Of the kind Widget. The last version is the one that is stored."""
    spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": spec, "status": anything}}
    served = [
        {
            "name": version,
            "served": True,
            "storage": version == versions[-1],
            "schema": {"openAPIV3Schema": schema},
            **({"subresources": {"status": {}}} if status else {}),
        }
        for version in versions
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    return manifest(
        "CustomResourceDefinition",
        f"widgets.{group}",
        spec={"group": group, "scope": scope, "names": names, "versions": served},
    )


def widget(group, name, version="v1", **spec):
    return manifest("Widget", name, f"{group}/{version}", spec=spec)
