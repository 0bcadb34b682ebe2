# Two brokers in the namespace `postern`. docs/operations.md says what to change and to make first.
apiVersion: v1
kind: Namespace
metadata:
  name: postern
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: postern, namespace: postern}
data:
  postern.yaml: |
    listen: 0.0.0.0:3128
    admin: 0.0.0.0:9128
    state_dir: /var/lib/postern/state
    workers: 2
    audit: {stdout: true}
    limits:
      per_client: {connections: 5000, requests: 10000/10s}
    tls:
      ca: {certificate: /run/secrets/postern/ca/tls.crt, key: /run/secrets/postern/ca/tls.key}
    clients:
      - {subject: agents, token: {file: /run/secrets/postern/tokens/agents}}
---
apiVersion: v1
kind: Service
metadata: {name: postern, namespace: postern}
spec:
  clusterIP: 10.96.0.128 # Fixed, since agents have no DNS. Choose one in your service range.
  selector: {app.kubernetes.io/name: postern}
  ports: [{name: proxy, port: 3128, targetPort: proxy}]
  sessionAffinity: ClientIP # A retry must reach the broker that holds its approval.
---
apiVersion: apps/v1
kind: StatefulSet # Each broker keeps its own log and grants.
metadata: {name: postern, namespace: postern}
spec:
  replicas: 2
  serviceName: postern
  selector:
    matchLabels: {app.kubernetes.io/name: postern}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postern}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45 # The pause below, limits.drain_timeout, and some more.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10128
        runAsGroup: 10128
        fsGroup: 10128
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: postern}
      containers:
        - name: postern
          image: registry.example.com/postern # Yours: Debian with the package installed.
          command: [postern, serve]
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: admin, containerPort: 9128}
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            failureThreshold: 6
          lifecycle:
            preStop: # Until the Service has stopped sending new connections.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/postern, readOnly: true}
            - {name: ca, mountPath: /run/secrets/postern/ca, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/postern/tokens, readOnly: true}
            - {name: state, mountPath: /var/lib/postern}
      volumes:
        - {name: config, configMap: {name: postern}}
        - {name: ca, secret: {secretName: postern-ca, defaultMode: 0440}}
        - {name: tokens, secret: {secretName: postern-tokens, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: postern, namespace: postern}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: postern}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: postern, namespace: postern}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postern}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: agents}
      ports: [{protocol: TCP, port: 3128}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{protocol: TCP, port: 9128}]
