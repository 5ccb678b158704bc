apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - rights.yaml
  - user-roles.yaml
  - operator.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: evenkeel
