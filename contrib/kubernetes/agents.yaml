# The namespace `agents`, whose pods can reach the brokers' proxy port and nothing else. That
# includes DNS, which is a way out too: the broker resolves names for them.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels: {pod-security.kubernetes.io/enforce: baseline} # A pod on the host's network has no policy.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-postern, namespace: agents}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: postern}
          podSelector:
            matchLabels: {app.kubernetes.io/name: postern}
      ports: [{protocol: TCP, port: 3128}]
---
apiVersion: v1
kind: Pod
metadata: {name: example, namespace: agents}
spec:
  automountServiceAccountToken: false
  containers:
    - name: agent
      image: registry.example.com/agent
      env:
        - name: PROXY_TOKEN
          valueFrom:
            secretKeyRef: {name: postern-token, key: token}
        - {name: https_proxy, value: "http://agents:$(PROXY_TOKEN)@10.96.0.128:3128"}
        - {name: http_proxy, value: $(https_proxy)}
        - {name: HTTPS_PROXY, value: $(https_proxy)}
        - {name: HTTP_PROXY, value: $(https_proxy)}
        - {name: NO_PROXY, value: "localhost,127.0.0.1,::1"}
        - {name: NODE_EXTRA_CA_CERTS, value: /etc/postern/ca.crt}
      volumeMounts: [{name: ca, mountPath: /etc/postern, readOnly: true}]
  volumes: [{name: ca, configMap: {name: postern-ca}}]
