Feature: False claims about a whole configuration

  Rule: On the story's own queues

    Background:
      Given these nodes:
        | node | has    | labels     |
        | new  | 2 GPUs | model=h100 |
        | old  | 2 GPUs | model=v100 |
      And these flavors:
        | flavor | node labels |
        | h100   | model=h100  |
      And a queue "research" with these quotas:
        | flavor | quota  |
        | h100   | 2 GPUs |

    Scenario: A queue on hold is not open
      Says: "research" is closed. Kueue says: Can't admit new workloads: is stopped

      When the queue "research" is put on hold
      Then every queue is open

    Scenario: GPUs that no flavor takes in
      Says: no flavor in which a queue counts GPUs takes in old

      Then every node with GPUs belongs to a flavor

    Scenario: Two quotas that each fit, and do not fit together
      Says: 3 of nvidia.com/gpu is promised in "h100" (by "research", "serving"), and the nodes hold 2

      Given a queue "serving" with these quotas:
        | flavor | quota |
        | h100   | 1 GPU |
      Then no quota promises more than its nodes hold

    Scenario: Draining a queue evicts its running work
      Says: "bert" was evicted. Kueue says:

      Given the job "bert" is running in "research" with 1 pod of 1 GPU each
      When the queue "research" is drained
      Then no running work is evicted

    Scenario: Work counts against another queue's quota
      Says: "bert" counts against the quota of "research"

      Given a queue "serving" with a quota of 1 GPU
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" counts against the quota of "serving"

    Scenario: Waiting work counts against no quota
      Says: "bert" waits because the quota is too small

      When the job "bert" is submitted to "research" with 3 pods of 1 GPU each
      Then "bert" counts against the quota of "research"

    Scenario: Queued work is not outside quota
      Says: Kueue manages it: "bert" runs on new

      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" runs outside any quota

  Rule: On a user's files

    Background:
      Given the nodes in "../../features/twin/nodes.yaml"
      And the Kueue objects in "../../features/twin/today"

    @extra
    Scenario: An edit that production refuses is not accepted
      Says: other-topology.yaml:5: The cluster refuses ResourceFlavor "h100"
      Says: topologyName is immutable

      When the Kueue objects in "../../features/twin/changes/other-topology.yaml" are applied
      Then the change is accepted

    @extra
    Scenario: An edit that production takes is not refused
      Says: the cluster accepted all of it

      When the Kueue objects in "../../features/twin/changes/more-quota.yaml" are applied
      Then the change is refused

    @extra
    Scenario: Work that a check has approved no longer waits for it
      Says: "pretrain" runs on

      Given the Kueue objects in "../../features/twin/checks/budget.yaml"
      When the manifest "../../features/twin/jobs/pretrain.yaml" is submitted
      And the check "budget" approves "pretrain"
      Then "pretrain" runs
      And "pretrain" waits for the check "budget"
