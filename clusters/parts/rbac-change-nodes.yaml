# Beside rbac.yaml, and only for a profile that allows nodes to be changed. `resourceNames` can narrow it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rackproof-change-nodes}
rules:
  # For cordon, taint and relabel.
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  # For remove.
  - {apiGroups: [""], resources: [nodes], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rackproof-change-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackproof-change-nodes}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: rackproof-change-nodes}]
