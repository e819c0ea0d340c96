Feature: False claims about the nodes that flavors can reach

  Background:
    Given these nodes:
      | node   | has    | labels             |
      | left   | 2 GPUs | fast=yes           |
      | middle | 2 GPUs | fast=yes, spot=yes |
      | right  | 2 GPUs | spot=yes           |
    And these flavors:
      | flavor | node labels |
      | fast   | fast=yes    |
      | spot   | spot=yes    |
    And a queue "research" with these quotas:
      | flavor | quota  |
      | fast   | 4 GPUs |
      | spot   | 2 GPUs |

  Scenario: Two flavors count the GPUs of a shared node twice
    Says: 7 of nvidia.com/gpu is promised in "fast", "spot" (by "research"), and the nodes hold 6

    Then no quota promises more than its nodes hold
    When the quota of "research" is changed to 3 GPUs of the flavor "spot"
    Then no quota promises more than its nodes hold

  Scenario: A cordoned node backs no quota
    Says: "fast" cannot use a node that is cordoned: left

    When the node "left" is cordoned
    Then every node with GPUs belongs to a flavor
    And no quota promises more than its nodes hold

  Scenario: A node with a taint that its flavor does not tolerate belongs to no flavor
    Says: "spot" cannot use a node that has the taint team

    Then every node with GPUs belongs to a flavor
    When the node "right" is tainted "team=other:NoSchedule"
    Then every node with GPUs belongs to a flavor
