# Eight workers: two blocks of two racks of two. The run adds the resize gate for Kubernetes 1.27 to 1.32.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
  - role: worker
    labels: {cloud.provider.com/topology-block: b1, cloud.provider.com/topology-rack: r1}
  - role: worker
    labels: {cloud.provider.com/topology-block: b1, cloud.provider.com/topology-rack: r1}
  - role: worker
    labels: {cloud.provider.com/topology-block: b1, cloud.provider.com/topology-rack: r2}
  - role: worker
    labels: {cloud.provider.com/topology-block: b1, cloud.provider.com/topology-rack: r2}
  - role: worker
    labels: {cloud.provider.com/topology-block: b2, cloud.provider.com/topology-rack: r3}
  - role: worker
    labels: {cloud.provider.com/topology-block: b2, cloud.provider.com/topology-rack: r3}
  - role: worker
    labels: {cloud.provider.com/topology-block: b2, cloud.provider.com/topology-rack: r4}
  - role: worker
    labels: {cloud.provider.com/topology-block: b2, cloud.provider.com/topology-rack: r4}
