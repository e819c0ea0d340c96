Feature: Draining nodes for maintenance
  Before a node is repaired or a rack is powered off, its pods are evicted. The work on it has to
  come back elsewhere, and a service must keep as many pods as its disruption budget asks for.

  Background:
    Given 1 block of 2 racks of 2 nodes, each with 1 GPU

  Rule: Evicted work runs again where there is room for it

    Background:
      Given a topology-aware queue "training" with a quota of 4 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack

    Scenario: A job that needs one rack moves to the other
      When the whole rack "rack-1" is drained
      Then all evicted work runs again
      And "bert" runs in the rack "rack-2"

    Scenario: With no free rack, it waits until the maintenance is over
      Given the node "node-3" is cordoned
      When the node "node-1" is drained
      Then "bert" is evicted
      And "bert" waits because there is no room for it
      When the node "node-1" is uncordoned
      Then all evicted work runs again

    Scenario: Work in another rack is not touched
      When the whole rack "rack-2" is drained
      Then "bert" is left alone

  Rule: A drain keeps to a disruption budget

    Background:
      Given a topology-aware queue "serving" with a quota of 4 GPUs
      And the deployment "chat" is running in "serving" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |

    Scenario: A service moves one pod at a time
      Given a disruption budget "one" keeps 1 pod of "chat" running
      When the whole rack "rack-1" is drained
      Then all evicted work runs again
      And "chat" runs in the rack "rack-2"
      And "chat" never has fewer than 1 pod running

    Scenario: A budget that spares no pod holds up the drain until it is removed
      Given a disruption budget "both" keeps 2 pods of "chat" running
      When the node "node-1" is drained
      Then "chat" holds up the drain
      And "chat" is left alone
      When the disruption budget "both" is removed
      Then all evicted work runs again
