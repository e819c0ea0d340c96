Feature: Required and preferred levels on any scheduler
  Where a scenario names nodes, no other placement meets the request.

  Background:
    Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 16 GPUs

  Scenario: A job takes the only rack that has room
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-4"
    And the pod "c" is running with 1 GPU on the node "node-7"
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs in the rack "rack-3"

  Scenario: A job that requires a block may span its racks
    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one block
    Then "bert" runs in one block
    And "bert" runs across 2 racks

  Scenario: A job larger than any block waits
    When the job "bert" is submitted to "training" with 5 pods of 1 GPU each, required in one block
    Then "bert" waits because there is no room for it

  Scenario: A job waits while the free GPUs are in different blocks
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-8"
    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, required in one block
    Then "bert" waits because there is no room for it
    When "b" is deleted
    Then "bert" runs in the block "block-2"

  Scenario: Two jobs get a block each, and a third waits for one
    Given the job "first" is running in "training" with 3 pods of 1 GPU each, required in one block
    And the job "second" is running in "training" with 3 pods of 1 GPU each, required in one block
    When the job "third" is submitted to "training" with 2 pods of 1 GPU each, required in one block
    Then "third" waits because there is no room for it
    When "first" finishes
    Then "third" runs in one block

  Scenario: A job that prefers a rack spills into another
    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, preferably in one rack
    Then "bert" runs

  Scenario: A job that prefers a rack may take the whole cluster
    When the job "bert" is submitted to "training" with 8 pods of 1 GPU each, preferably in one rack
    Then "bert" runs across 2 blocks

  Scenario: A job that prefers a rack gets one on an empty cluster
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, preferably in one rack
    Then "bert" runs in one rack

  Scenario: A job that may run anywhere takes what is free
    Given the pod "a" is running with 1 GPU on the node "node-1"
    When the job "bert" is submitted to "training" with 7 pods of 1 GPU each, anywhere
    Then "bert" runs across 7 nodes

  Scenario: Each slice stays in a rack
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-8"
    When the job "bert" is submitted to "training" with:
      | setting        | value                 |
      | pods           | 4                     |
      | each pod needs | 1 GPU                 |
      | placement      | anywhere              |
      | slices         | 2 pods per rack       |
    Then every 2 ranks of "bert" share one rack
    And "bert" runs on the nodes "node-3", "node-4", "node-5" and "node-6"

  Scenario: Slices stay in racks of the block that the job requires
    Given the pod "a" is running with 1 GPU on the node "node-1"
    When the job "bert" is submitted to "training" with:
      | setting        | value                 |
      | pods           | 4                     |
      | each pod needs | 1 GPU                 |
      | placement      | required in one block |
      | slices         | 2 pods per rack       |
    Then "bert" runs in the block "block-2"
    And every 2 ranks of "bert" share one rack

  Scenario: A job waits if one of its slices fits no rack
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-3"
    And the pod "c" is running with 1 GPU on the node "node-5"
    When the job "bert" is submitted to "training" with:
      | setting        | value                 |
      | pods           | 4                     |
      | each pod needs | 1 GPU                 |
      | placement      | anywhere              |
      | slices         | 2 pods per rack       |
    Then "bert" waits because there is no room for it

  Scenario: Ranks follow the topology
    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, required in one block
    Then the ranks of "bert" follow the topology

  @capability:name-tie-break
  Scenario: A tie goes to the first rack by name
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs in the rack "rack-1"

  Scenario: The invariants hold on a crowded cluster
    Given the pod "a" is running with 1 GPU on the node "node-1"
    When the job "first" is submitted to "training" with 3 pods of 1 GPU each, required in one block
    And the job "second" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    And the job "third" is submitted to "training" with 4 pods of 1 GPU each, required in one block
    Then no node is overcommitted
    And all admitted work runs whole
    And all running work keeps to its required domains
    And no work waits that plainly fits

  Scenario: Slices share the rack that their job requires
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-4"
    And the pod "c" is running with 1 GPU on the node "node-7"
    When the job "bert" is submitted to "training" with:
      | setting        | value                |
      | pods           | 2                    |
      | each pod needs | 1 GPU                |
      | placement      | required in one rack |
      | slices         | 1 pod per rack       |
    Then "bert" runs in the rack "rack-3"

  Scenario: A job waits if its slices fit only in different blocks
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-8"
    When the job "bert" is submitted to "training" with:
      | setting        | value                 |
      | pods           | 4                     |
      | each pod needs | 1 GPU                 |
      | placement      | required in one block |
      | slices         | 2 pods per rack       |
    Then "bert" waits because there is no room for it

  Scenario: Slices stay in racks when their job leaves the block that it prefers
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-8"
    When the job "bert" is submitted to "training" with:
      | setting        | value                   |
      | pods           | 4                       |
      | each pod needs | 1 GPU                   |
      | placement      | preferably in one block |
      | slices         | 2 pods per rack         |
    Then "bert" runs on the nodes "node-3", "node-4", "node-5" and "node-6"
    And every 2 ranks of "bert" share one rack

  Scenario: A deleted pod returns to the rack of its slice
    Given the job "bert" is running in "training" with:
      | setting        | value           |
      | pods           | 4               |
      | each pod needs | 1 GPU           |
      | placement      | anywhere        |
      | slices         | 2 pods per rack |
    When the pod of rank 1 of "bert" is deleted
    Then only rank 1 of "bert" has restarted
    And every 2 ranks of "bert" share one rack
