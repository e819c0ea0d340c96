@scale
Feature: Large clusters
  The largest training jobs span hundreds of machines, and one rank out of place slows
  them all. These scenarios take longer than the rest, so they run only when asked for.

  Rule: Size changes nothing about where ranks go

    Scenario: 512 ranks fill one block of a cluster of 1,024 nodes, in order
      Given 2 blocks of 16 racks of 32 nodes, each with 8 GPUs
      And a topology-aware queue "training" with a quota of 8,192 GPUs
      When the job "frontier" is submitted to "training" with 512 pods of 8 GPUs each, required in one block
      Then "frontier" runs in one block
      And "frontier" runs across 512 nodes
      And every 32 ranks of "frontier" share one rack
      And the ranks of "frontier" follow the topology
