Feature: False claims in the phrases of first-time authors

  Rule: Placement

    Background:
      Given 1 rack of 2 nodes labeled "model=h100", each with 1 GPU
      And 1 rack of 2 nodes labeled "model=a100, spot=true", each with 1 GPU
      And a topology-aware queue "training" with a quota of 4 GPUs

    Scenario: One pod is on the avoided node
      Says: "bert" runs on node-2

      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, in one rack
      Then "bert" avoids the nodes "node-2" and "node-4"

    Scenario: Work with no pods avoids no rack
      Says: "bert" waits because there is no room for it

      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, in one rack
      Then "bert" avoids the rack "rack-2"

    Scenario: Some pods are on the avoided label
      Says: "bert" runs on node-3, node-4

      When the job "bert" is submitted to "training" with 4 pods of 1 GPU each
      Then "bert" avoids nodes labeled "spot=true"

    Scenario: Two models are not the same
      Says: "bert" runs on nodes labeled model=a100, model=h100

      When the job "bert" is submitted to "training" with 4 pods of 1 GPU each
      Then "bert" runs on nodes with the same "model"

    Scenario: A missing label is no common value
      Says: "bert" runs on node-1, node-2, with no label spot

      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, in one rack
      Then "bert" runs on nodes with the same "spot"

    Scenario: Two racks are more than one
      Says: "bert" runs in 2 racks

      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each
      Then "bert" runs across at most 1 rack

    Scenario: Two pods are in one rack
      Says: "bert" has 2 pods in the rack block-1/rack-1

      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, in one rack
      Then no two pods of "bert" share a rack

    Scenario: Two jobs are in one rack
      Says: "trial-1" runs in block-1/rack-1, and "trial-2" in block-1/rack-1

      When 2 jobs "trial" are submitted to "training" with 1 pod of 1 GPU each
      Then "trial-1" and "trial-2" share no rack

    Scenario: Two jobs overlap in a rack and are not confined to it
      Says: both running, in one rack

      Given the job "bert" is running in "training" with 3 pods of 1 GPU each
      When the job "vit" is submitted to "training" with 1 pod of 1 GPU each
      Then "bert" and "vit" share one rack

    Scenario: More nodes are idle than stated
      Says: 3 of 4 nodes are idle: node-2, node-3, node-4

      When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
      Then 2 nodes are idle

    Scenario: Nodes are idle only until the next job starts
      Says: 0 of 4 nodes are idle

      Given the job "bert" is running in "training" with 4 pods of 1 GPU each
      And the job "vit" is submitted to "training" with 4 pods of 1 GPU each
      When "bert" finishes
      Then 4 nodes are idle

  Rule: Waiting and preemption

    Background:
      Given 2 nodes, each with 1 GPU
      And a queue "nlp" with a quota of 1 GPU

    Scenario: Work that starts does not wait
      Says: "bert" runs on node-

      When the job "bert" is submitted to "nlp" with 1 pod of 1 GPU each
      Then "bert" waits

    Scenario: Work whose wait has ended does not wait
      Says: "vit" runs on node-

      Given the job "bert" is running in "nlp" with 1 pod of 1 GPU each
      And the job "vit" is submitted to "nlp" with 1 pod of 1 GPU each
      When "bert" finishes
      Then "vit" waits

    Scenario: Waiting jobs do not count as running
      Says: it has 1 running job: trial-1

      When 3 jobs "trial" are submitted to "nlp" with 1 pod of 1 GPU each
      Then 3 jobs are running in "nlp"

    Scenario: The next job leaves the count of those that wait
      Says: it has 1 waiting job: trial-3

      Given 3 jobs "trial" are submitted to "nlp" with 1 pod of 1 GPU each
      When "trial-1" finishes
      Then 2 jobs are waiting in "nlp"

    Scenario: A partially admitted job is not left out of the running count
      Says: "sweep" is admitted

      When the job "sweep" is submitted to "nlp" with:
        | setting        | value |
        | pods           | 2     |
        | fewest pods    | 1     |
        | each pod needs | 1 GPU |
      Then 0 jobs are running in "nlp"

    Scenario: A job with an unschedulable pod is not left out of the waiting count
      Says: has 2 of its 3 pods running

      Given a queue "vision" with a quota of 3 GPUs
      When the job "vit" is submitted to "vision" with 3 pods of 1 GPU each
      Then 0 jobs are waiting in "vision"

    Scenario: An unqueued pod that fits does not wait
      Says: "probe" runs on node-

      When the pod "probe" is submitted with 1 GPU
      Then "probe" waits

    Scenario: Work that preempts does not wait
      Says: "urgent" runs on node-

      Given urgent work may evict less urgent work in "nlp"
      And the job "bert" is running in "nlp" with 1 pod of 1 GPU each
      When the job "urgent" is submitted to "nlp" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "urgent" waits

    Scenario: The drain of a queue is no preemption
      Says: "bert" was evicted for another reason

      Given the job "bert" is running in "nlp" with 1 pod of 1 GPU each
      When the queue "nlp" is drained
      Then "bert" is preempted

  Rule: Borrowing

    Scenario: Usage is not what is borrowed
      Says: "nlp" borrows 1 GPU

      Given 1 node, each with 4 GPUs
      And these queues form a cohort:
        | queue  | quota  |
        | nlp    | 2 GPUs |
        | vision | 2 GPUs |
      When the job "bert" is submitted to "nlp" with 3 pods of 1 GPU each
      Then "nlp" borrows 3 GPUs
