apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: uneven}
spec:
  queue: production
  minMember: 2
  topologyConstraint:
    topology: data-center
    requiredTopologyLevel: cloud.provider.com/topology-rack
---
apiVersion: v1
kind: Pod
metadata: {name: large, annotations: {pod-group-name: uneven}}
spec:
  schedulerName: kai-scheduler
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: small, annotations: {pod-group-name: uneven}}
spec:
  schedulerName: kai-scheduler
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 1}}}]
