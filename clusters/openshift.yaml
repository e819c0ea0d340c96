# OpenShift, after `oc login`: behave -D cluster=openshift -D context="$(oc config current-context)"
# It starts from existing.yaml. It has not been run on OpenShift.
target: openshift

# The restricted security policy gives each namespace its own range of users.
user: assigned

kueue_namespace: openshift-kueue-operator

namespace_labels:
  # Without this, Kueue leaves a namespace's work outside all quota.
  kueue.openshift.io/managed: "true"
