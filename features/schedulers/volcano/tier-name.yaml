apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: tier-name}
spec:
  queue: research
  minMember: 3
  subGroupPolicy:
    - name: partition
      subGroupSize: 3
      matchLabelKeys: [partition]
      networkTopology: {mode: hard, highestTierName: rack}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tier-name}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {partition: first}
      annotations: {scheduling.k8s.io/group-name: tier-name}
    spec:
      schedulerName: volcano
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
