apiVersion: v1
kind: ConfigMap
metadata: {name: volcano-scheduler-configmap, namespace: volcano-system}
data:
  volcano-scheduler.conf: |
    actions: "enqueue, allocate, backfill"
    tiers:
      - plugins: [{name: priority}, {name: gang, enablePreemptable: false}]
      - plugins:
          - {name: predicates}
          - {name: capacity, enableHierarchy: true}
          - {name: nodeorder}
          - {name: network-topology-aware, arguments: {weight: 10, hypernode.binpack.resources: nvidia.com/gpu}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: department}
spec: {parent: root, capability: {nvidia.com/gpu: 8}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: research}
spec: {parent: department, capability: {nvidia.com/gpu: 6}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: production}
spec: {parent: department}
