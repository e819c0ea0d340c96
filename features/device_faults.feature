Feature: Devices that are tainted or fail
  One bad GPU should cost one GPU, and not its whole node. New work must keep off it, and work that was on it
  must not go on computing with it.

  Background:
    Given these nodes:
      | node |
      | n1   |
    And a queue "research" with a quota of 4 GPUs

  Rule: A tainted device is avoided

    Scenario: Work takes the healthy GPUs of a node, and then waits
      Given these devices:
        | node | has    | attributes  | taints                |
        | n1   | 2 GPUs | health=bad  | ecc=errors:NoSchedule |
        | n1   | 2 GPUs | health=good |                       |
      When the job "first" is submitted to "research" with 2 pods of 1 GPU each
      Then "first" gets only devices with "health=good"
      When the job "second" is submitted to "research" with 1 pod of 1 GPU each
      Then "second" waits for a device

  Rule: A device that fails loses its work, and no other work is disturbed

    Scenario: With no spare, the job is evicted and waits
      Given these devices:
        | node | has    |
        | n1   | 2 GPUs |
      And the job "bert" is running in "research" with 1 pod of 1 GPU each
      And the job "neighbor" is running in "research" with 1 pod of 1 GPU each
      When a device of "bert" fails
      Then "bert" is evicted
      And "bert" waits for a device
      And "neighbor" was never evicted

    Scenario: With a spare, only the rank that held the device restarts
      Given these devices:
        | node | has    |
        | n1   | 3 GPUs |
      And the job "bert" is running in "research" with 2 pods of 1 GPU each
      When a device of "bert" fails
      Then only rank 0 of "bert" has restarted
      And no device is allocated twice
