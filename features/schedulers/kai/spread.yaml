apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {name: spread}
spec:
  queue: production
  minMember: 2
---
apiVersion: batch/v1
kind: Job
metadata: {name: spread}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {app: spread}
      annotations: {pod-group-name: spread, kai.scheduler/skip-podgrouper: "true"}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: spread}}
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 1}}}]
