apiVersion: v1
data:
  x: '1'
kind: ConfigMap
metadata:
  name: a
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: d
spec:
  selector:
    matchLabels:
      app: d
  template:
    metadata:
      labels:
        app: d
    spec:
      containers:
      - image: runs
        name: main
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app: j
    spec:
      containers:
      - image: succeeds
        name: main
      restartPolicy: Never
---
apiVersion: v1
kind: Service
metadata:
  name: s
spec:
  ports:
  - name: http
    port: 80
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  names:
    kind: Widget
    plural: widgets
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              size:
                type: string
            type: object
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: w
spec:
  size: '1'
---
apiVersion: v1
data:
  c: ZA==
kind: Secret
metadata:
  name: s
stringData:
  a: b
