Feature: False claims about Kueue's decisions

  Background:
    Given 1 block of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 4 GPUs

  Scenario: Work that fits does not wait
    Says: "bert" runs on node-1, node-2

    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" waits because there is no room for it

  Scenario: Waiting, but for another reason
    Says: Expected: it to wait because the quota is used up
    Says: "bert" waits because there is no room for it

    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    Then "bert" waits because the quota is used up

  Scenario: A refusal from before new nodes joined does not count
    Says: "bert" runs on

    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    And these nodes join:
      | node  | rack   | has   |
      | extra | rack-1 | 1 GPU |
    Then "bert" waits because there is no room for it

  Scenario: A refusal from before other work finished does not count
    Says: "second" runs on

    Given the job "first" is running in "training" with 4 pods of 1 GPU each
    When the job "second" is submitted to "training" with 1 pod of 1 GPU each
    And "first" finishes
    Then "second" waits because the quota is used up

  Scenario: A refusal from before an unqueued pod left does not count
    Says: "bert" runs on

    Given the pod "notebook" is running with 1 GPU
    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each
    And "notebook" is deleted
    Then "bert" waits because there is no room for it

  Scenario: Refused work is not admitted
    Says: "bert" waits because the quota is too small

    When the job "bert" is submitted to "training" with 5 pods of 1 GPU each
    Then "bert" is admitted

  Scenario: Another flavor
    Says: "bert" is given "training"

    Given a queue "other" with a quota of 1 GPU
    When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
    Then "bert" is given the flavor "other"

  Scenario: Refused work has no flavor
    Says: "bert" waits because the quota is too small

    When the job "bert" is submitted to "training" with 5 pods of 1 GPU each
    Then "bert" is given the flavor "training"

  Scenario: A swap is no eviction
    Says: there has been no eviction: "bert" runs on node-2, node-3, node-4

    Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
    When the node running rank 0 of "bert" is lost
    Then "bert" is evicted

  Scenario: One eviction does not count twice
    Says: there has been no further eviction

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    When the node "node-1" is lost
    Then "bert" is evicted
    When the node "node-2" is cordoned
    Then "bert" is evicted

  Scenario: An eviction is remembered after the work runs again
    Says: "bert" was evicted once
    Says: no replacement for unhealthy node(s): node-1

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    When the node "node-1" is lost
    Then "bert" runs on the nodes "node-3" and "node-4"
    And "bert" was never evicted

  Scenario: A job that moved whole restarted more than one rank
    Says: there are new pods for rank 0, 1

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    When the node "node-1" is lost
    Then only rank 0 of "bert" has restarted

  Scenario: A job that was left alone restarted no rank
    Says: no rank has restarted

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    Then only rank 0 of "bert" has restarted

  Scenario: An eviction that has yet to come
    Says: "bert" was evicted once

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then "bert" was never evicted

  Scenario: Pods that Kueue holds back were not turned down by the scheduler
    Says: "bert" waits because the quota is too small

    When the job "bert" is submitted to "training" with 5 pods of 1 GPU each
    Then the pods of "bert" find no node

  Scenario: Some pods turned down are not all
    Says: has 4 of its 5 pods running (1 unschedulable)

    Given a queue "generous" with a quota of 16 GPUs
    When the job "bert" is submitted to "generous" with 5 pods of 1 GPU each
    Then the pods of "bert" find no node

  Scenario: A pod that someone else deleted was not ended by Kueue
    Says: Kueue has ended none of its pods

    Given the stateful set "bert" is running in "training" with:
      | setting        | value |
      | each pod needs | 1 GPU |
    When the pod of rank 0 of "bert" is deleted
    Then Kueue ends the pod of rank 0 of "bert"
