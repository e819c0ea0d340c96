Feature: Kueue's optional behavior
  A cluster's owner can turn parts of Kueue on and off. Each option changes what
  users get, so each makes a promise of its own.

  Background:
    Given Kueue has the feature "TASBalancedPlacement" turned on
    And Kueue charges 10 of example.com/credit for each 1 CPU
    And 1 block of 2 racks of 1 node, each with 4 GPUs

  Rule: Balanced placement splits a job evenly

    Scenario: Six pods go three and three, not four and two
      Given a topology-aware queue "training" with a quota of 8 GPUs
      When the job "bert" is submitted to "training" with 6 pods of 1 GPU each, preferably in one rack
      Then every 3 ranks of "bert" share one rack

  Rule: With gap-filling turned off, a job that may run anywhere takes as few nodes as it can

    Scenario: Six pods pass over a gap that holds only one
      From Kueue 0.21, the gate is locked on.

      Given Kueue has the feature "TASProfileMixed" turned off
      And these nodes:
        | node   | rack   | has    |
        | node-3 | rack-2 | 4 GPUs |
      And a topology-aware queue "training" with a quota of 12 GPUs
      And the job "first" is running in "training" with 1 pod of 3 GPUs each
      When the job "second" is submitted to "training" with 6 pods of 1 GPU each, anywhere
      Then "second" runs across 2 nodes

  Rule: A price limits what a team can run

    Scenario: The credits run out before the machines do
      Given a topology-aware queue "training" with a quota of 30 of example.com/credit
      And the job "first" is running in "training" with 2 pods of 1 CPU each
      When the job "second" is submitted to "training" with 2 pods of 1 CPU each
      Then "second" waits because the quota is used up
