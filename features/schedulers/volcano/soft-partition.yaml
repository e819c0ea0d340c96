apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: soft-partition}
spec:
  queue: research
  minMember: 3
  networkTopology: {mode: hard, highestTierAllowed: 2}
  subGroupPolicy:
    - name: partition
      subGroupSize: 3
      matchLabelKeys: [partition]
      networkTopology: {mode: soft}
---
apiVersion: batch/v1
kind: Job
metadata: {name: soft-partition}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {partition: first}
      annotations: {scheduling.k8s.io/group-name: soft-partition}
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
