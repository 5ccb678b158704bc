apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [evenkeel.dev]
    resources: [stacks, stacks/status, stacksets, stacksets/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [evenkeel.dev]
    resources: [stacks, stacksets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
