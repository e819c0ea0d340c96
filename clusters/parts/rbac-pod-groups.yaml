# In addition to rbac.yaml, for scenarios on KAI, Volcano or kube-scheduler's gang scheduling.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rackproof-pod-groups}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups], verbs: &groups [get, list, watch, create, delete]}

  - {apiGroups: [scheduling.run.ai], resources: [podgroups], verbs: *groups}
  - {apiGroups: [scheduling.run.ai], resources: [queues], verbs: &queues [get, list, create, patch, delete]}
  - {apiGroups: [scheduling.run.ai], resources: [bindrequests], verbs: [list, watch]}
  - {apiGroups: [kai.scheduler], resources: [topologies], verbs: [get, list, create, delete]}

  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: *groups}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: *queues}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues/status], verbs: [patch]}
  - {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rackproof-pod-groups}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackproof-pod-groups}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: rackproof}]
