apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: one-block}
spec:
  queue: production
  minMember: 3
  topologyConstraint:
    topology: data-center
    requiredTopologyLevel: cloud.provider.com/topology-block
    preferredTopologyLevel: cloud.provider.com/topology-rack
---
apiVersion: batch/v1
kind: Job
metadata: {name: one-block}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      annotations: {pod-group-name: one-block, kai.scheduler/skip-podgrouper: "true"}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
