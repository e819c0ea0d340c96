Feature: False claims about work that loses pods to something other than Kueue

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 1 GPU
    And a queue "training" with a quota of 2 GPUs

  Scenario: A job with no topology loses a node, and no other can take its pod
    Says: "bert" was evicted once. Its pod on the node "node-1" was lost with its node, and the work did not run in full

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each
    When the node "node-1" is lost
    Then "bert" was never evicted

  Scenario: A job that runs in full again after a taint was not evicted
    Says: there has been no eviction: "bert" runs on node-2

    Given the node "node-2" is cordoned
    And the job "bert" is running in "training" with 1 pod of 1 GPU each
    When the node "node-2" is uncordoned
    And the node "node-1" is tainted "repair=true:NoExecute"
    Then "bert" is evicted

  Scenario: A pod outside any queue is removed by a taint
    Says: "notebook" was evicted. Its pod on the node "node-1" was removed by a taint

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then no running work is evicted

  Scenario: A pod that a step deletes is not evicted
    Says: there has been no eviction: "notebook" has been deleted

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    When "notebook" is deleted
    Then "notebook" is evicted

  Scenario: One lost node is one eviction
    Says: there has been no further eviction

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    When the node "node-1" is lost
    Then "notebook" is evicted
    When the node "node-2" is cordoned
    Then "notebook" is evicted

  Scenario: A pod outside any queue does not run after its node is tainted
    Says: "notebook" has 0 of its 1 pod running

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    When the node "node-1" is tainted "repair=true:NoExecute"
    Then "notebook" runs

  Scenario: An eviction that no step asserted is not the result of a later event
    Says: there has been no further eviction

    Given the job "bert" is running in "training" with 1 pod of 1 GPU each
    When the queue "training" is drained
    Then "bert" waits because its queue is closed
    When the queue "training" is reopened
    Then "bert" is evicted

  Scenario: A pod lost in the Givens is not evicted by the When
    Says: there has been no further eviction

    Given the pod "notebook" is running with 1 GPU on the node "node-1"
    And the node "node-1" is lost
    When the node "node-2" is cordoned
    Then "notebook" is evicted

  Scenario: A job does not run while one of its nodes is not ready
    Says: has 1 of its 2 pods running (1 on a node that is not ready)

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each
    When the node "node-1" stops being ready
    Then "bert" runs

  Scenario: An asserted eviction does not hide an earlier one
    Says: "bert" was evicted. Kueue says:

    Given the job "bert" is running in "training" with 1 pod of 1 GPU each
    When the queue "training" is drained
    And the queue "training" is reopened
    Then "bert" runs
    When the queue "training" is drained
    Then "bert" is evicted
    And no running work is evicted
