Feature: Portable false claims
  The last step of each scenario is false on every scheduler.

  Background:
    Given 2 blocks of 1 rack of 2 nodes, each with 1 GPU

  Scenario: A job that fits waits
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "a" waits because there is no room for it

  Scenario: A job larger than any rack runs
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 3 pods of 1 GPU each, required in one rack
    Then "a" runs

  Scenario: A job that requires a rack spans two
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "a" runs across 2 racks

  Scenario: A job still waits after room is freed
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the job "a" is running in "q" with 4 pods of 1 GPU each, anywhere
    When the job "b" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "b" waits because there is no room for it
    When "a" finishes
    Then "b" waits because there is no room for it

  Scenario: A job still waits after a node is uncordoned
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the node "node-1" is cordoned
    When the job "a" is submitted to "q" with 4 pods of 1 GPU each, anywhere
    Then "a" waits because there is no room for it
    When the node "node-1" is uncordoned
    Then "a" waits because there is no room for it

  Scenario: An undisturbed job is evicted
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "a" is evicted

  Scenario: A preempted job was never evicted
    Given a queue "q" with a quota of 4 GPUs
    And urgent work may evict less urgent work in "q"
    And the job "a" is running in "q" with 4 pods of 1 GPU each
    When the job "b" is submitted to "q" with:
      | setting        | value |
      | pods           | 4     |
      | each pod needs | 1 GPU |
      | priority       | 10    |
    Then "a" was never evicted

  Scenario: A lack of room is a lack of quota
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the job "a" is running in "q" with 4 pods of 1 GPU each, anywhere
    When the job "b" is submitted to "q" with 2 pods of 1 GPU each, anywhere
    Then "b" waits because the quota is used up

  Scenario: A lack of quota is a lack of room
    Given a topology-aware queue "q" with a quota of 3 GPUs
    And the job "a" is running in "q" with 2 pods of 1 GPU each, required in one rack
    When the job "b" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "b" waits because there is no room for it

  Scenario: A queue is within a quota that was lowered below its usage
    Given a queue "q" with a quota of 2 GPUs
    And the job "a" is running in "q" with 2 pods of 1 GPU each
    When the quota of "q" is changed to 1 GPU
    Then no queue is over its quota

  Scenario: A job keeps to one rack after one of its nodes has moved
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the node "node-3" is cordoned
    And the job "a" is running in "q" with 2 pods of 1 GPU each, required in one rack
    When the node "node-1" is labeled "cloud.provider.com/topology-rack=other"
    Then all running work keeps to its required domains

  Scenario: A job still waits after its quota is returned
    Given a queue "q" with a quota of 2 GPUs
    And the job "a" is running in "q" with 2 pods of 1 GPU each
    When the job "b" is submitted to "q" with 2 pods of 1 GPU each
    Then "b" waits because the quota is used up
    When "a" finishes
    Then "b" waits because the quota is used up

  Scenario: A preempted job still waits after its preemptor has finished
    Given a queue "q" with a quota of 4 GPUs
    And urgent work may evict less urgent work in "q"
    And the job "a" is running in "q" with 4 pods of 1 GPU each
    And the job "b" is running in "q" with:
      | setting        | value |
      | pods           | 4     |
      | each pod needs | 1 GPU |
      | priority       | 10    |
    When "b" finishes
    Then "a" waits because there is no room for it

  Scenario: A job that prefers a rack and needs two runs in one
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 3 pods of 1 GPU each, preferably in one rack
    Then "a" runs in one rack

  Scenario: Slices of one pod per rack share a node
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with:
      | setting        | value          |
      | pods           | 2              |
      | each pod needs | 1 GPU          |
      | placement      | anywhere       |
      | slices         | 1 pod per rack |
    Then every 2 ranks of "a" share one node

  Scenario: A job runs on a node that is taken
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the pod "p" is running with 1 GPU on the node "node-1"
    When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "a" runs on the nodes "node-1" and "node-2"

  Scenario: A job runs in a rack that is too full
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the pod "p" is running with 1 GPU on the node "node-1"
    When the job "a" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "a" runs in the rack "rack-1"

  Scenario: Another rank than the deleted one has restarted
    Given a topology-aware queue "q" with a quota of 8 GPUs
    And the job "a" is running in "q" with 2 pods of 1 GPU each, required in one rack
    When the pod of rank 1 of "a" is deleted
    Then only rank 0 of "a" has restarted

  Scenario: A job that fits has no room behind one that fits no rack
    Given a topology-aware queue "q" with a quota of 8 GPUs
    When the job "a" is submitted to "q" with 3 pods of 1 GPU each, required in one rack
    Then "a" waits because there is no room for it
    When the job "b" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
    Then "b" waits because there is no room for it
