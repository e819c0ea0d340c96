Feature: Partitions of a GPU
  Small jobs waste a whole GPU, so drivers offer it in parts, as NVIDIA's MIG does. The parts overlap with each
  other and with the whole, and a team must pay for what it takes, no more and no less.

  Background:
    Given these nodes:
      | node |
      | mig  |
    And these devices:
      | node | has    | partitions           |
      | mig  | 2 GPUs | 4 of 20Gi, 2 of 40Gi |

  Rule: The partitions of a GPU never exceed it

    Scenario: Large partitions leave no room for a small one, nor for the whole GPU
      Given a queue "research" with a quota of 2 GPUs and 400Gi of GPU memory
      And the job "large" is running in "research" with:
        | setting         | value           |
        | pods            | 4               |
        | each pod needs  | 1 GPU partition |
        | device selector | memory=40Gi     |
      When the job "whole" is submitted to "research" with 1 pod of 1 GPU each
      Then "whole" waits for a device
      When the job "small" is submitted to "research" with:
        | setting         | value           |
        | each pod needs  | 1 GPU partition |
        | device selector | memory=20Gi     |
      Then "small" waits for a device
      When "large" finishes
      Then "small" gets only devices with "memory=20Gi"
      And "whole" gets only devices with "memory=80Gi"
      And no device is allocated twice

  Rule: A queue is charged the memory that a partition takes

    Background:
      Given a queue "research" with a quota of 100Gi of GPU memory

    Scenario Outline: <needs> with <selector> costs <charge>
      When the job "bert" is submitted to "research" with:
        | setting         | value      |
        | each pod needs  | <needs>    |
        | device selector | <selector> |
      Then "bert" gets only devices with "<selector>"
      And "research" uses <charge> of GPU memory

      Examples:
        | needs            | selector    | charge |
        | 1 GPU partition  | memory=20Gi | 20Gi   |
        | 2 GPU partitions | memory=20Gi | 40Gi   |
        | 1 GPU partition  | memory=80Gi | 80Gi   |

    Scenario: A job that accepts any size is charged the largest
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU partition each
      Then "bert" runs
      And "research" uses 80Gi of GPU memory

    Scenario: Partitions that exceed the quota wait, though the GPUs have room
      When the job "bert" is submitted to "research" with:
        | setting         | value            |
        | each pod needs  | 6 GPU partitions |
        | device selector | memory=20Gi      |
      Then "bert" waits because the quota is too small

    Scenario: Two jobs share the quota
      Given the job "first" is running in "research" with:
        | setting         | value           |
        | each pod needs  | 1 GPU partition |
        | device selector | memory=20Gi     |
      When the job "second" is submitted to "research" with:
        | setting         | value           |
        | each pod needs  | 1 GPU partition |
        | device selector | memory=20Gi     |
      Then "second" runs
      And "research" uses 40Gi of GPU memory

    Scenario: A size that no GPU offers holds no quota
      When the job "bert" is submitted to "research" with:
        | setting         | value           |
        | each pod needs  | 1 GPU partition |
        | device selector | memory=30Gi     |
      Then "bert" waits because its device claim cannot be met
      And "research" holds no quota
