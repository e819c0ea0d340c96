# How emulated nodes and pods behave. A pod runs until the story ends it.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-boots
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      # Only a node that never reported, so that one made unready stays so.
      - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: DoesNotExist}
  next:
    statusTemplate: |
      phase: Running
      conditions:
        - {type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: {{ Now | Quote }}, lastTransitionTime: {{ Now | Quote }}}
      {{/* Karpenter's provider gives as capacity only what was asked for, and a pool's limit counts capacity. */}}
      {{ with .metadata.labels }}{{ if index . "karpenter.kwok.sh/instance-cpu" }}
      capacity:
        cpu: {{ index . "karpenter.kwok.sh/instance-cpu" | Quote }}
        memory: {{ index . "karpenter.kwok.sh/instance-memory" | Quote }}
      {{ end }}{{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: new-pool-node-reports
spec:
  # Karpenter v1.0 can miss a node that appears at once, and looks again only when that node next changes.
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: '.metadata.labels["karpenter.kwok.sh/instance-cpu"]', operator: Exists}
      - {key: '.metadata.labels["karpenter.sh/initialized"]', operator: DoesNotExist}
      - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: In, values: ["True"]}
  delay:
    durationMilliseconds: 1500
  next:
    statusTemplate: |
      conditions:
        - {type: Ready, lastHeartbeatTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-starts
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
  next:
    patches:
      - subresource: status
        # KWOK may play this twice, from an old copy of the pod. The version makes the server refuse the second.
        template: |
          {{ $now := Now | Quote }}
          metadata: {resourceVersion: {{ .metadata.resourceVersion | Quote }}}
          status:
            phase: Running
            startTime: {{ $now }}
            podIP: {{ PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace | Quote }}
            conditions:
              - {type: Initialized, status: "True", lastTransitionTime: {{ $now }}}
              - {type: ContainersReady, status: "True", lastTransitionTime: {{ $now }}}
              - {type: Ready, status: "True", lastTransitionTime: {{ $now }}}
            containerStatuses:
            {{ range .spec.containers }}
              - name: {{ .name | Quote }}
                image: {{ .image | Quote }}
                ready: true
                started: true
                restartCount: 0
                state: {running: {startedAt: {{ $now }}}}
            {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-finishes
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      # As real pods are told to, so that a lab can stand in for an existing cluster.
      - {key: '.metadata.annotations["rackproof.test/finish"]', operator: Exists}
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Running]}
  next:
    statusTemplate: |
      phase: Succeeded
      conditions:
        - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-stops
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: .status.phase, operator: In, values: [Pending, Running]}
  delay:
    durationMilliseconds: 0
    durationFrom:
      jq:
        # The annotation is in seconds, such as "1.5s". A kubelet kills what outlasts its grace period.
        expression: >-
          [(.metadata.annotations["rackproof.test/shutdown-duration"] // "0s" | rtrimstr("s") | tonumber),
          .metadata.deletionGracePeriodSeconds // 0] | "\(min)s"
  next:
    statusTemplate: |
      phase: Failed
      conditions:
        - {type: Ready, status: "False", reason: PodFailed, lastTransitionTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-goes
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      - {key: '.metadata.deletionGracePeriodSeconds | tostring', operator: NotIn, values: ["0"]}
      - {key: .status.phase, operator: In, values: [Succeeded, Failed]}
  next:
    delete: true
