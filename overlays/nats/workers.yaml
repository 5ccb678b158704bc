apiVersion: apps/v1
kind: Deployment
metadata:
  name: evenkeel-render
  namespace: evenkeel-system
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: evenkeel-render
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
        - name: render
          image: localhost/evenkeel:0.1.0
          command: [/usr/bin/evenkeel-render]
          args: ["--nats-url=nats://$(NATS_TOKEN)@evenkeel-nats:4222", --log-format=json]
          env:
            - name: NATS_TOKEN
              valueFrom:
                secretKeyRef: {name: evenkeel-nats, key: token}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: scratch, emptyDir: {}}
