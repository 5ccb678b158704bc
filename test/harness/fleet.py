"""Target clusters, their kubeconfig Secrets, and StackSets under test."""

import yaml

from harness.cluster import Scope
from harness.objects import account, b64, binding, manifest
from harness.stack import Stack, await_right


def kubeconfig(cluster, token=None, port=None, user=None, **settings):
    """As Cluster API writes one."""
    server = {
        "server": f"https://127.0.0.1:{port or cluster.port}",
        "certificate-authority-data": b64(cluster.ca.read_bytes()),
    }
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin@target",
            "contexts": [{"name": "admin@target", "context": {"cluster": "target", "user": "a"}}],
            "clusters": [{"name": "target", "cluster": server | settings}],
            "users": [{"name": "a", "user": user or {"token": token or cluster.token}}],
        }
    )


def kubeconfig_secret(name, text, labels=None, annotations=None):
    metadata = {"labels": labels or {}, "annotations": annotations or {}}
    return manifest("Secret", name, metadata=metadata, stringData={"value": text})


def new_tenant(cluster, namespace):
    """A namespace, and a token that is good for nothing outside it."""
    scope = Scope(cluster, namespace)
    scope.create(manifest("Namespace", namespace))
    scope.create(account("tenant"))
    scope.create(binding("tenant", "cluster-admin", "tenant", namespace))
    await_right(scope, "tenant", "patch", "configmaps")
    return scope, new_token(scope)


def new_token(scope):
    path = scope.path("ServiceAccount", "tenant") + "/token"
    return scope.cluster.request("POST", path, {"spec": {}})["status"]["token"]


class StackSet(Stack):
    kind = "StackSet"

    def apply(self, *actions, rollout=None, spec=None, **template):
        template = {
            "targetNamespace": "${{cluster.labels.home}}",
            "actions": list(actions),
            **template,
        }
        clusters = {"matchLabels": {"role": "edge"}}
        rollout = {"waveLabel": "wave", **(rollout or {})}
        whole = {"clusters": clusters, "rollout": rollout, "template": template, **(spec or {})}
        self.scope.apply(manifest(self.kind, self.name, spec=whole))
        return self

    def member(self, cluster):
        return Stack(self.scope, f"{self.name}-{cluster}")
