apiVersion: v1
kind: ConfigMap
metadata:
  name: job-size
  namespace: policies
data:
  maxPods: "1"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: job-size
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
  validations:
    - expression: object.spec.parallelism <= int(params.data.maxPods)
      message: This job has too many pods.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: job-size
spec:
  policyName: job-size
  paramRef: {name: job-size, namespace: policies, parameterNotFoundAction: Deny}
  validationActions: [Deny]
