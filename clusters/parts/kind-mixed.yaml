# Five workers of three kinds. The run adds the resize gate for Kubernetes 1.27 to 1.32.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
    labels: {model: a100, cloud.provider.com/topology-rack: a100}
  - role: worker
    labels: {model: a100, cloud.provider.com/topology-rack: a100}
  - role: worker
    labels: {model: cpu, cloud.provider.com/topology-rack: cpu}
  - role: worker
    labels: {model: h100, cloud.provider.com/topology-rack: h100}
  - role: worker
    labels: {model: h100, cloud.provider.com/topology-rack: h100}
