"""A validating admission webhook on loopback, for the managed objects of one namespace."""

import json

from harness.objects import b64, manifest
from harness.proxy import Handler, LocalServer


class _Reviewer(Handler):
    def do_POST(self):
        request = json.loads(self.read_body())["request"]
        self.server.reviews.append(request)
        if not self.server.answering:
            self.answer(503, b"{}")
            return
        objection = self.server.judge(request)
        response = {"uid": request["uid"], "allowed": not objection}
        if objection:
            response["status"] = {"message": objection}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        self.answer(200, json.dumps({**review, "response": response}).encode())


class Webhook(LocalServer):
    def __init__(self, scope):
        self.scope = scope
        self.reviews = []
        self.answering = True
        self.judge = lambda request: None
        super().__init__(scope.cluster, _Reviewer)

    def configuration(self, resource="configmaps"):
        ca = b64(self.scope.cluster.ca.read_bytes())
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
        hook = {
            "name": "test.evenkeel.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{self.port}/", "caBundle": ca},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.scope.name}},
            "objectSelector": {
                "matchExpressions": [{"key": "evenkeel.dev/stack", "operator": "Exists"}]
            },
            "rules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
        }
        return manifest("ValidatingWebhookConfiguration", self.scope.name, webhooks=[hook])
