apiVersion: rackproof.test/v1
kind: RunningWork
metadata:
  name: job-finetune-2a9aa
  namespace: vision
pods:
- nodeName: gpu-a1
  requests:
    nvidia.com/gpu: "4"
  annotations:
    kueue.x-k8s.io/podset-required-topology: example.com/rack
- nodeName: gpu-a2
  requests:
    nvidia.com/gpu: "4"
  annotations:
    kueue.x-k8s.io/podset-required-topology: example.com/rack
workload:
  apiVersion: kueue.x-k8s.io/v1beta2
  spec:
    priority: 0
    queueName: training
    podSets:
    - count: 2
      name: main
      template:
        spec:
          containers:
          - name: main
            resources:
              limits:
                nvidia.com/gpu: "4"
      topologyRequest:
        podIndexLabel: batch.kubernetes.io/job-completion-index
        required: example.com/rack
  status:
    admission:
      clusterQueue: research
      podSetAssignments:
      - count: 2
        flavors:
          nvidia.com/gpu: h100
        name: main
        resourceUsage:
          nvidia.com/gpu: "8"
        topologyAssignment:
          levels:
          - kubernetes.io/hostname
          slices:
          - domainCount: 2
            podCounts:
              universal: 1
            valuesPerLevel:
            - individual:
                prefix: gpu-a
                roots:
                - "1"
                - "2"
    admissionChecks: []
    conditions:
    - type: QuotaReserved
      status: "True"
      reason: QuotaReserved
      lastTransitionTime: '2026-01-01T00:00:00Z'
      message: ""
    - type: Admitted
      status: "True"
      reason: Admitted
      lastTransitionTime: '2026-01-01T00:00:00Z'
      message: ""
