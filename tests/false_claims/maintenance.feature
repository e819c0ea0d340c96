Feature: False claims about drains

  Background:
    Given 1 block of 2 racks of 1 node, each with 1 GPU
    And a topology-aware queue "serving" with a quota of 2 GPUs
    And the deployment "chat" is running in "serving" with:
      | setting        | value |
      | each pod needs | 1 GPU |

  Scenario: A service is not in the other rack
    Says: in the rack "rack-2"
    Says: "chat" runs on node-1

    Then "chat" runs in the rack "rack-2"

  Scenario: An empty node is drained, so nothing runs again
    Says: no work has lost a pod

    When the node "node-2" is drained
    Then all evicted work runs again

  Scenario: One recovery does not count for a second drain
    Says: no work has lost a pod since this was last asserted

    When the node "node-1" is drained
    Then all evicted work runs again
    When the whole rack "rack-1" is drained
    Then all evicted work runs again

  Scenario: One of two evicted pieces of work does not come back
    Says: "notebook" has 0 of its 1 pod running

    Given the pod "notebook" is running with 1 CPU on the node "node-1"
    When the node "node-1" is drained
    Then all evicted work runs again

  Scenario: Work with no disruption budget holds up no drain
    Says: no drain waits for it

    When the node "node-1" is drained
    Then "chat" holds up the drain

  Scenario: Work on a drained node is not left alone
    Says: Its pod on the node "node-1" was evicted by a drain

    When the node "node-1" is drained
    Then "chat" is left alone

  Scenario: A drain takes the only pod of a service
    Says: at one time "chat" had 0 pods running

    When the node "node-1" is drained
    Then "chat" never has fewer than 1 pod running

  Scenario: A pod on an unready node does not count as running
    Says: at one time "notebook" had 0 pods running

    Given the pod "notebook" is running with 1 CPU on the node "node-2"
    When the node "node-1" is drained
    And the node "node-2" stops being ready
    Then "notebook" never has fewer than 1 pod running

  Scenario: A blocked drain that no step asserts fails the scenario
    Says: "chat" holds up the drain of the node "node-1": Cannot evict pod

    Given a disruption budget "one" keeps 1 pod of "chat" running
    When the node "node-1" is drained
    Then "chat" runs
