apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: tier-number}
spec:
  queue: research
  minMember: 3
  subGroupPolicy:
    - name: partition
      subGroupSize: 3
      matchLabelKeys: [partition]
      networkTopology: {mode: hard, highestTierAllowed: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tier-number}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {partition: first}
      annotations: {scheduling.k8s.io/group-name: tier-number}
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
