Feature: False claims about placement

  Background:
    Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 8 GPUs

  Scenario: Ranks the wrong way round
    Says: rank expected actual 0 node-2 node-1 <- differs 1 node-1 node-2 <- differs

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs with these ranks:
      | rank | node   |
      | 0    | node-2 |
      | 1    | node-1 |

  Scenario: A map that leaves a rank out
    Says: 0 node-1 node-1 1 - node-2 <- differs

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs with these ranks:
      | rank | node   |
      | 0    | node-1 |

  Scenario: Work with no pods does not run
    Says: "bert" waits because there is no room for it
    Says: allows to fit only 2 out of 3 pod(s)

    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    Then "bert" runs

  Scenario: Work with no pods is not in one rack
    Says: "bert" waits because there is no room for it

    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    Then "bert" runs in one rack

  Scenario: Work with no pods has no order
    Says: "bert" waits because the quota is too small

    When the job "bert" is submitted to "training" with 9 pods of 1 GPU each
    Then the ranks of "bert" follow the topology

  Scenario: Work with some of its pods does not run
    Says: "bert" is admitted, and has 8 of its 9 pods running (1 unschedulable)
    Says: Insufficient nvidia.com/gpu

    Given a queue "generous" with a quota of 16 GPUs
    When the job "bert" is submitted to "generous" with 9 pods of 1 GPU each
    Then "bert" runs

  Scenario: Two racks are not one
    Says: "bert" runs in 2 racks: block-1/rack-1, block-1/rack-2

    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, preferably in one rack
    Then "bert" runs in one rack

  Scenario: One rack is not two
    Says: "bert" runs in 1 rack: block-1/rack-1

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs across 2 racks

  Scenario: A level that the nodes do not have
    Says: "bert" runs on node-1, node-2, in no zone

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs in one zone

  Scenario: More nodes than it runs on
    Says: "bert" runs on node-1, node-2

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs on the nodes "node-1", "node-2" and "node-3"

  Scenario: A slice across two racks
    Says: ranks 0 to 2 run in block-1/rack-1, block-1/rack-2

    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, required in one block
    Then every 3 ranks of "bert" share one rack

  Scenario: A swap breaks the order of ranks
    Says: rank 2 returns to the rack block-1/rack-2

    Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
    When the node running rank 0 of "bert" is lost
    Then the ranks of "bert" follow the topology

  Scenario: Nodes without the label
    Says: "bert" runs on node-1 (no model)

    When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
    Then "bert" runs only on nodes labeled "model=h100"

  Scenario: Finished work no longer runs
    Says: "bert" has finished

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each
    When "bert" finishes
    Then "bert" runs

  Scenario: Deleted work no longer runs
    Says: "bert" has been deleted

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each
    When "bert" is deleted
    Then "bert" runs

  Scenario: Where it ran before the last When does not count
    Says: "bert" runs on node-2, node-3, node-4

    Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then "bert" runs on the nodes "node-1", "node-2" and "node-3"

  Scenario: Running work has not finished
    Says: "bert" runs on node-1

    When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
    Then "bert" has finished

  Scenario: A pod outside any queue does not outlive a taint
    Says: "notebook" has 0 of its 1 pod running

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then "notebook" runs

  Scenario: A spare node breaks the order of the ranks
    Says: rank 1 runs on node-2, which comes before node-4, where rank 0 runs

    Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then the ranks of "bert" take the nodes of each block in order
