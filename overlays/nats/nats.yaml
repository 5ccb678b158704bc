# One server with no lasting storage will do: the operator issues a lost ticket again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evenkeel-nats
  namespace: evenkeel-system
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: evenkeel-nats
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: nats:2.10.29
          args: [--jetstream, --store_dir=/data, --auth=$(NATS_TOKEN)]
          env:
            - name: NATS_TOKEN
              valueFrom:
                secretKeyRef: {name: evenkeel-nats, key: token}
          ports:
            - {name: nats, containerPort: 4222}
          readinessProbe:
            tcpSocket: {port: nats}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /data}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: evenkeel-nats
  namespace: evenkeel-system
spec:
  selector:
    app.kubernetes.io/name: evenkeel-nats
  ports:
    - {name: nats, port: 4222, targetPort: nats}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: evenkeel-nats
  namespace: evenkeel-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: evenkeel-nats
  ingress:
    - from:
        - podSelector: {}
