# A first Stack, with the account that it acts as and that account's rights.
apiVersion: v1
kind: Namespace
metadata:
  name: hello
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: hello
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
  namespace: hello
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: hello}
---
apiVersion: evenkeel.dev/v1
kind: Stack
metadata:
  name: hello
  namespace: hello
spec:
  version: "1.0.0"
  serviceAccountName: deployer
  actions:
    - name: settings
      source:
        objects:
          - apiVersion: v1
            kind: ConfigMap
            metadata: {name: greeting}
            data: {text: hello}
    - name: service
      needs: [settings]
      source:
        objects:
          - apiVersion: v1
            kind: Service
            metadata: {name: hello}
            spec:
              selector: {app: hello}
              ports: [{name: http, port: 80}]
