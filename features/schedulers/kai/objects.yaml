apiVersion: kai.scheduler/v1alpha1
kind: Topology
metadata: {name: data-center}
spec:
  levels:
    - {nodeLabel: cloud.provider.com/topology-block}
    - {nodeLabel: cloud.provider.com/topology-rack, alias: rack}
    - {nodeLabel: kubernetes.io/hostname}
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: department}
spec:
  resources:
    gpu: {quota: 8, limit: 12, overQuotaWeight: 1}
    cpu: &unlimited {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: *unlimited
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: research}
spec:
  parentQueue: department
  resources:
    gpu: {quota: 2, limit: -1, overQuotaWeight: 1}
    cpu: &unlimited {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: *unlimited
---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: production}
spec:
  resources:
    gpu: {quota: 16, limit: 16, overQuotaWeight: 1}
    cpu: &unlimited {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: *unlimited
