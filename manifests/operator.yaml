apiVersion: apps/v1
kind: Deployment
metadata:
  name: evenkeel
  namespace: evenkeel-system
spec:
  replicas: 2
  selector: &selector
    matchLabels: &labels
      app.kubernetes.io/name: evenkeel
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: evenkeel
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: *selector
      containers:
        - name: evenkeel
          image: localhost/evenkeel:0.1.0
          args: [--leader-elect, --listen=:8080, --log-format=json]
          # Each target cluster has a thread, for which malloc() would hoard freed blocks.
          # glibc takes this setting from the environment alone.
          env:
            - {name: GLIBC_TUNABLES, value: glibc.malloc.tcache_count=1}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
          # The requests are from docs/performance.md. The limit is for renders and large payloads.
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: scratch, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evenkeel
  namespace: evenkeel-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: evenkeel
---
apiVersion: v1
kind: Service
metadata:
  name: evenkeel-metrics
  namespace: evenkeel-system
  labels:
    app.kubernetes.io/name: evenkeel
spec:
  selector:
    app.kubernetes.io/name: evenkeel
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
