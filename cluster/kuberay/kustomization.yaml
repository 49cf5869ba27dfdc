apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ray-cluster.yaml
  - network-policy.yaml
  - nightly.yaml
images:
  - name: tsloom
    newName: registry.example.com/tsloom # where you pushed the tags cpu and cuda
