apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: frozen-quotas
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [kueue.x-k8s.io], apiVersions: [v1beta2], operations: [UPDATE], resources: [clusterqueues]}
  validations:
    - expression: object.spec.resourceGroups == oldObject.spec.resourceGroups
      message: Quotas are frozen.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: frozen-quotas
spec:
  policyName: frozen-quotas
  validationActions: [Deny]
