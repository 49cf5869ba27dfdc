# Ray's pods hear only from each other, and from submitters on the Jobs port.
# `kubectl port-forward` still works.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tsloom
spec:
  podSelector:
    matchLabels: {ray.io/cluster: tsloom}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: tsloom}
    - from:
        - podSelector:
            matchLabels: {tsloom/submitter: "true"}
      ports:
        - {protocol: TCP, port: 8265}
