# The least that a run needs. Apply it, and put the user in the group `rackproof`, or name the user in the two bindings.
# `get` is how a create that was repeated finds its own object. Deleting a namespace removes all else that is in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rackproof}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete, deletecollection]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, create, delete]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get, list, watch, create]}
  - {apiGroups: [batch], resources: [jobs], verbs: &work [get, list, create, patch, delete, deletecollection]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: *work}

  # For the steps that drain a node.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, delete]}

  # Kueue's configuration, for the kinds that it manages.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kueue-manager-config], verbs: [get]}
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, resourceflavors]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [kueue.x-k8s.io], resources: [cohorts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [topologies], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloadpriorityclasses], verbs: [get, list, create, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [localqueues], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch, create, delete, deletecollection]}

  # Each of these serves only the scenarios about that operator.
  - {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices], verbs: *work}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: *work}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: *work}
  - {apiGroups: [kubeflow.org], resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: *work}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: *work}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get, list, create]}
  - {apiGroups: [workload.codeflare.dev], resources: [appwrappers], verbs: *work}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rackproof}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rackproof}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: rackproof}]
---
# In the profile's `lease_namespace`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rackproof, namespace: default}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rackproof, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rackproof}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: rackproof}]
