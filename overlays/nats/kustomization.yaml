# evenkeel with its sources fetched and rendered by workers, which have no cluster credentials.
# It needs a Secret named evenkeel-nats with a random `token`; see docs/sources.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../manifests
  - nats.yaml
  - workers.yaml
patches:
  - target: {kind: Deployment, name: evenkeel}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --nats-url=nats://$(NATS_TOKEN)@evenkeel-nats:4222
      - op: add
        path: /spec/template/spec/containers/0/env
        value:
          - name: NATS_TOKEN
            valueFrom:
              secretKeyRef: {name: evenkeel-nats, key: token}
