# An update of hello.yaml that cannot succeed. The greeting changes first, then the Deployment times
# out, and both are undone.
apiVersion: evenkeel.dev/v1
kind: Stack
metadata:
  name: hello
  namespace: hello
spec:
  version: "2.0.0"
  serviceAccountName: deployer
  actions:
    - name: settings
      source:
        objects:
          - apiVersion: v1
            kind: ConfigMap
            metadata: {name: greeting}
            data: {text: goodbye}
    - name: service
      needs: [settings]
      timeout: 5s
      source:
        objects:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: hello}
            spec:
              selector:
                matchLabels: {app: hello}
              template:
                metadata:
                  labels: {app: hello}
                spec:
                  containers: [{name: hello, image: "hello.invalid/hello:2.0.0"}]
