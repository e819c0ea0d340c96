# Two teams that share a small cluster. One job borrows, and one is too large and waits.
nodes:
  - {name: sample-h100-1, allocatable: {GPU_RESOURCE: "8"}, labels: {model: h100}}
  - {name: sample-h100-2, allocatable: {GPU_RESOURCE: "8"}, labels: {model: h100}}
  - {name: sample-l4-1, allocatable: {GPU_RESOURCE: "4"}, labels: {model: l4}}

resourceflavors:
  - {metadata: {name: sample-h100}, spec: {nodeLabels: {model: h100}}}
  - {metadata: {name: sample-l4}, spec: {nodeLabels: {model: l4}}}

cohorts:
  - {metadata: {name: sample-company}}
  - {metadata: {name: sample-science}, spec: {parentName: sample-company}}
  - {metadata: {name: sample-newcomers}}

workloadpriorityclasses:
  - {metadata: {name: sample-routine}, value: 10}
  - {metadata: {name: sample-urgent}, value: 100}

clusterqueues:
  - metadata: {name: sample-research}
    spec:
      cohortName: sample-science
      namespaceSelector: {}
      preemption: {withinClusterQueue: LowerPriority}
      resourceGroups:
        - coveredResources: [GPU_RESOURCE]
          flavors:
            - {name: sample-h100, resources: [{name: GPU_RESOURCE, nominalQuota: 8}]}
  - metadata: {name: sample-serving}
    spec:
      cohortName: sample-company
      namespaceSelector: {}
      preemption: {reclaimWithinCohort: Any}
      resourceGroups:
        - coveredResources: [GPU_RESOURCE]
          flavors:
            - {name: sample-l4, resources: [{name: GPU_RESOURCE, nominalQuota: 4}]}
            - {name: sample-h100, resources: [{name: GPU_RESOURCE, nominalQuota: 8}]}
  - metadata: {name: sample-spare}
    spec: {}

localqueues:
  - {metadata: {name: research}, spec: {clusterQueue: sample-research}}
  - {metadata: {name: serving}, spec: {clusterQueue: sample-serving}}

jobs:
  - {name: pretraining, queue: research, priority: sample-routine, pods: 3, needs: {GPU_RESOURCE: "4"}}
  - {name: chat, queue: serving, priority: sample-urgent, pods: 2, needs: {GPU_RESOURCE: "1"}}
  - {name: frontier, queue: research, priority: sample-routine, pods: 4, needs: {GPU_RESOURCE: "8"}}
