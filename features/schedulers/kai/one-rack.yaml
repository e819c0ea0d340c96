apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: one-rack}
spec:
  queue: production
  minMember: 2
  topologyConstraint:
    topology: data-center
    requiredTopologyLevel: rack
    preferredTopologyLevel: kubernetes.io/hostname
---
apiVersion: batch/v1
kind: Job
metadata: {name: one-rack}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      annotations: {pod-group-name: one-rack, kai.scheduler/skip-podgrouper: "true"}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
