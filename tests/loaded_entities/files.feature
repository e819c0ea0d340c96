@extra
Feature: Phrases that name what loaded files define

  Background:
    Given the nodes in "../../features/twin/nodes.yaml"
    And racks are labeled "example.com/rack"

  Scenario: The placement of a manifest
    Given the Kueue objects in "../../features/twin/today"
    When the manifest "../../features/twin/jobs/pretrain.yaml" is submitted
    Then "pretrain" runs
    And "pretrain" is admitted
    And "pretrain" runs with 2 of its pods
    And "pretrain" runs in one rack
    And "pretrain" runs in the rack "rack-a"
    And "pretrain" runs across 2 nodes
    And "pretrain" runs across at most 1 rack
    And no two pods of "pretrain" share a node
    And "pretrain" avoids the rack "rack-b"
    And "pretrain" avoids nodes labeled "example.com/model=l4"
    And "pretrain" runs on nodes with the same "example.com/model"
    And "pretrain" runs on the nodes "gpu-a1" and "gpu-a2"
    And "pretrain" runs with these ranks:
      | rank | node   |
      | 0    | gpu-a1 |
      | 1    | gpu-a2 |
    And the ranks of "pretrain" follow the topology
    And the ranks of "pretrain" take the nodes of each rack in order
    And every 2 ranks of "pretrain" share one rack
    And "pretrain" runs only on nodes labeled "example.com/model=h100"
    And "pretrain" is given the flavor "h100"
    And the workers of "pretrain" run only on nodes labeled "example.com/rack=rack-a"
    And the workers of "pretrain" run in one rack
    And the workers of "pretrain" run across 2 nodes
    And the workers of "pretrain" run on the nodes "gpu-a1" and "gpu-a2"
    And the ranks of the workers of "pretrain" follow the topology
    And the workers of "pretrain" are given the flavor "h100"
    And the flavors "h100" and "l4" share no node
    And "pretrain" counts against the quota of "research"
    And "llm/training" uses 8 GPUs of the flavor "h100"
    When the manifest "../../features/twin/jobs/notebook.yaml" is submitted
    And the manifest "invalid-job.yaml" is submitted
    Then "invalid" is rejected
    And "notebook" runs outside any quota
    And "pretrain" starts before "notebook"
    When the flavor "h100" is force-deleted and re-created
    And the pod of rank 1 of "pretrain" is deleted
    Then only rank 1 of "pretrain" has restarted
    And "pretrain" was never evicted
    When "pretrain" finishes
    Then "pretrain" has finished
    And "research" holds no quota

  Scenario: Two jobs in one loaded rack
    Given the Kueue objects in "../../features/twin/today"
    When the node "gpu-b1" is cordoned
    And the node "gpu-b2" is cordoned
    And the job "first" is submitted to "llm/training" with 1 pod of 4 GPUs each
    And the job "second" is submitted to "llm/training" with 1 pod of 4 GPUs each
    Then "first" and "second" share one rack
    And 2 jobs are running in "llm/training"
    When 2 jobs "late" are submitted to "llm/training" with 1 pod of 64 GPUs each
    Then 2 jobs are waiting in "llm/training"

  Scenario: Changes to loaded nodes
    Given the Kueue objects in "../../features/twin/today"
    When the manifest "../../features/twin/jobs/trial.yaml" is submitted
    Then the pods of "trial" find no node
    When the taint "nvidia.com/gpu=present:NoSchedule" is lifted from the node "small-1"
    Then "trial" runs on the node "small-1"
    When the node "gpu-a1" is cordoned
    And the node "gpu-b1" is tainted "repair=true:NoSchedule"
    And the node "gpu-b2" stops being ready
    And the node "gpu-a2" is labeled "example.com/model=retired"
    And the manifest "../../features/twin/jobs/pretrain.yaml" is submitted
    Then "pretrain" waits because there is no room for it
    When the node "gpu-a1" is uncordoned
    And the node "gpu-b2" is ready again
    And these nodes join:
      | node   | rack   | has    | labels                 |
      | gpu-b3 | rack-b | 4 GPUs | example.com/model=h100 |
    Then "pretrain" runs on the nodes "gpu-b2" and "gpu-b3"
    When the whole rack "rack-a" is lost
    And the nodes "gpu-b1" and "small-1" are lost
    And the node running rank 0 of "pretrain" is lost
    And the node "gpu-b3" is lost
    Then "pretrain" is evicted

  Scenario: A loaded service is scaled and drained
    Given the Kueue objects in "../../features/twin/today"
    When the manifest "service.yaml" is submitted
    And "chat" is scaled to 2 pods
    And the whole rack "rack-a" is drained
    Then "chat" holds up the drain
    And "chat" is left alone
    Given a disruption budget "one" keeps 1 pod of "chat" running
    When the disruption budget "llm/all" is removed
    Then all evicted work runs again
    And "chat" runs in the rack "rack-b"
    And "chat" never has fewer than 1 pod running
    When "chat" is deleted
    Then "research" holds no quota

  Scenario: Quotas of loaded queues, flavors and cohorts
    Given idle quota is shared fairly
    And the Kueue objects in "teams.yaml"
    And the cohort "research" has a quota of 2 GPUs of the flavor "fast"
    And the queue "speech" may borrow at most 3 GPUs
    And the queue "vision" lends at most 1 GPU of the flavor "fast"
    And the queue "speech" has a weight of 2
    And the queue "vision" tries the next flavor before it borrows
    And the queue "vision" evicts before it tries the next flavor
    And the job "dictate" is running in "speech" with 5 pods of 1 GPU each
    When the job "detect" is submitted to "vision-jobs" with 1 pod of 4 GPUs each
    Then "detect" waits because the quota is used up
    And "detect" waits
    And "speech" uses 5 GPUs, 3 of them borrowed
    And "speech" borrows 3 GPUs
    When the taint "trial=true:NoSchedule" is lifted from the flavor "small"
    Then "detect" runs on the node "small-1"
    And "detect" and "dictate" share no node
    Given these cohorts:
      | cohort   | parent   | queues |
      | language | research | speech |
    When the quota of "speech" is changed to 5 GPUs
    Then "speech" uses 5 GPUs, none of them borrowed

  Scenario: Policies of loaded queues
    Given the Kueue objects in "teams.yaml"
    Then "speech" can reach 4 GPUs
    Given the queue "speech" keeps a strict order
    And urgent work may evict less urgent work in "speech"
    And the queue "speech" takes back what it has lent
    And the queue "speech" may evict less urgent borrowers in order to borrow
    And the job "batch" is running in "vision" with:
      | setting        | value  |
      | each pod needs | 4 GPUs |
    When the job "urgent" is submitted to "speech" with:
      | setting        | value  |
      | each pod needs | 3 GPUs |
      | priority       | 100    |
    Then "batch" is evicted to make room for "urgent"
    And "batch" is preempted
    When the job "large" is submitted to "speech" with 1 pod of 4 GPUs each
    And the job "tiny" is submitted to "speech" with 1 pod of 1 GPU each
    Then "tiny" waits behind "large"
    When the queue "vision" is put on hold
    And the queue "speech-jobs" is drained
    Then "urgent" waits because its queue is closed
    When the queue "speech-jobs" is reopened
    Then "urgent" runs
    Given the queue "speech" is reserved for other namespaces
    And the queue "vision" has no local queue
    Then "batch" waits because its queue does not exist

  Scenario: A loaded pod is resized on a loaded node
    Given the pod "filler" is running with 20 CPUs on the node "gpu-b2"
    When the manifest "pod.yaml" is submitted
    And the node "gpu-b2" holds back resizes
    And "shell" is resized to 2 CPUs
    And the node "gpu-b2" catches up with its resizes
    Then "shell" has 2 CPUs and was not restarted
    When "shell" is resized to 2Gi of memory
    Then "shell" has 2Gi of memory and was restarted once
    When "shell" is resized to 20 CPUs
    Then the resize of "shell" is deferred
    When "shell" is resized to 40 CPUs
    Then the resize of "shell" is infeasible

  Scenario: A loaded Ray cluster
    When the manifest "ray.yaml" is submitted
    And "ray" is scaled to 2 pods
    Then "ray" runs with 3 of its pods
    Given a disruption budget "all" keeps 3 pods of "ray" running
    When the node "gpu-a1" is drained
    Then "ray" holds up the drain
    When the head of "ray" is deleted
    Then the head of "ray" finds no node

  Scenario: Loaded admission checks
    Given the Kueue objects in "../../features/twin/today"
    And the Kueue objects in "../../features/twin/checks/budget.yaml"
    When the manifest "../../features/twin/jobs/pretrain.yaml" is submitted
    And the manifest "../../features/twin/jobs/pretrain.yaml" is submitted as "second"
    And the check "budget" rejects "pretrain"
    Then "second" waits for the check "budget"
    And "pretrain" waits because it is on hold
    When the check "budget" approves "second"
    Then "second" runs
