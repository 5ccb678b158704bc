# What the operator may do as itself. docs/security.md explains each rule.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: evenkeel
  namespace: evenkeel-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evenkeel
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  - apiGroups: [evenkeel.dev]
    resources: [stacks, stacks/status, stacksets, stacksets/status]
    verbs: [get, patch]
  - apiGroups: [evenkeel.dev]
    resources: [stacks]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [stacks.evenkeel.dev, stacksets.evenkeel.dev]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evenkeel
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evenkeel}
subjects:
  - {kind: ServiceAccount, name: evenkeel, namespace: evenkeel-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evenkeel-leader-election
  namespace: evenkeel-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [evenkeel]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evenkeel-leader-election
  namespace: evenkeel-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evenkeel-leader-election}
subjects:
  - {kind: ServiceAccount, name: evenkeel, namespace: evenkeel-system}
