Feature: The questions that a team asks first
  Before anyone tunes a topology, a team wants to know whether its job runs, where, and at whose
  expense. These promises need only a few nodes and a queue.

  Rule: Work goes only where it may

    Scenario: A job avoids a cordoned node's rack
      Given 2 racks of 2 nodes, each with 8 GPUs
      And a topology-aware queue "training" with a quota of 32 GPUs
      And the node "node-1" is cordoned
      When the job "llama" is submitted to "training" with 2 pods of 8 GPUs each, in one rack
      Then "llama" runs in the rack "rack-2"
      And "llama" avoids the nodes "node-1" and "node-2"
      And "llama" avoids the rack "rack-1"
      And "llama" runs across at most 2 racks
      And no two pods of "llama" share a node

    Scenario: A GPU job stays off the nodes that have no GPU
      Given 2 nodes labeled "gpu=false", each with 64 CPUs
      And 2 nodes labeled "model=h100", each with 8 GPUs
      And a topology-aware queue "training" with a quota of 16 GPUs
      When the job "llama" is submitted to "training" with 2 pods of 8 GPUs each
      Then "llama" runs on the nodes "node-3" and "node-4"
      And "llama" avoids nodes labeled "gpu=false"
      And "llama" runs on nodes with the same "model"

  Rule: Small jobs leave whole nodes and racks for large ones

    Scenario: Four small jobs fill one node
      Given 2 racks of 2 nodes, each with 8 GPUs
      And a topology-aware queue "training" with a quota of 32 GPUs
      When 4 jobs "trial" are submitted to "training" with 1 pod of 2 GPUs each
      Then "trial-1" and "trial-4" share one node
      And 3 nodes are idle
      When the job "llama" is submitted to "training" with 2 pods of 8 GPUs each, in one rack
      Then "llama" and "trial-1" share no rack
      And 1 node is idle

  Rule: A job waits its turn, unless it is urgent or can borrow

    Scenario: The next job waits, and an urgent one does not
      Given 2 nodes, each with 8 GPUs
      And a queue "nlp" with a quota of 16 GPUs
      And urgent work may evict less urgent work in "nlp"
      And the job "sweep" is running in "nlp" with 2 pods of 8 GPUs each
      When the job "next" is submitted to "nlp" with 1 pod of 8 GPUs each
      Then "next" waits
      And 1 job is running in "nlp"
      And 1 job is waiting in "nlp"
      When the job "urgent" is submitted to "nlp" with:
        | setting        | value  |
        | pods           | 2      |
        | each pod needs | 8 GPUs |
        | priority       | 100    |
      Then "sweep" is preempted
      And "urgent" runs

    Scenario: In a strict queue, a job that fits waits for the one before it
      Given 1 node, each with 2 GPUs
      And a queue "nlp" with a quota of 2 GPUs
      And the queue "nlp" keeps a strict order
      And the job "sweep" is running in "nlp" with 1 pod of 1 GPU each
      When the job "large" is submitted to "nlp" with 2 pods of 1 GPU each
      And the job "small" is submitted to "nlp" with 1 pod of 1 GPU each
      Then "small" waits

    Scenario: Quota does not start what no node can hold
      Given 1 node, each with 4 GPUs
      And a queue "nlp" with a quota of 16 GPUs
      When the job "large" is submitted to "nlp" with 1 pod of 8 GPUs each
      Then "large" waits
      When the pod "probe" is submitted with 8 GPUs
      Then "probe" waits

    Scenario: A team borrows what its neighbor does not use
      Given 4 nodes, each with 8 GPUs
      And these queues form a cohort:
        | queue  | quota   |
        | nlp    | 16 GPUs |
        | vision | 16 GPUs |
      When the job "large" is submitted to "nlp" with 3 pods of 8 GPUs each
      Then "nlp" borrows 8 GPUs
      And "vision" borrows 0 GPUs
