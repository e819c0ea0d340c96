@extra
Feature: False claims about a loaded Topology and about LocalQueues that share a ClusterQueue

  Background:
    Given the Kueue configuration in "../shared_queues/fair-sharing.yaml"
    And the Kueue objects in "../shared_queues/queues.yaml"
    And the nodes in "../shared_queues/nodes.yaml"
    And racks are labeled "example.com/rack"
    And the job "first" is running in "red" with 2 pods of 2 GPUs each

  Scenario: Racks with one name in two halls are not one rack
    Says: "first" runs in 2 racks: east/r1, west/r1

    Then "first" runs in one rack

  Scenario: An idle LocalQueue does not use the GPUs of another
    Says: "blue" uses 0 GPUs

    Then "blue" uses 4 GPUs

  Scenario: Work does not count against another LocalQueue
    Says: "first" counts against the quota of "default/red"

    Then "first" counts against the quota of "blue"

  Scenario: Newer work of the LocalQueue with less usage is not behind older work
    Says: "newer" is not behind "older"

    When the job "older" is submitted to "red" with 1 pod of 1 GPU each
    And the job "newer" is submitted to "blue" with 1 pod of 1 GPU each
    Then "newer" waits behind "older"

  Scenario: A ClusterQueue in a cycle of cohorts is not open
    Says: the ancestors of the cohort "left" form a cycle

    Given the Kueue objects in "../shared_queues/cohort-cycle.yaml"
    Then every queue is open
