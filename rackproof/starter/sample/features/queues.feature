Feature: Research and serving share the GPUs
  Each team has a quota, and serving may borrow what research leaves idle. A change
  to the queues must keep these promises, and this finds out before production does.

  Background:
    Given the nodes in "../nodes.yaml"
    And the Kueue objects in "../queues"

  Rule: Each team can use its quota, and no more

    Scenario: Both teams get their share, and a second large job waits its turn
      Then every queue is open
      And no quota promises more than its nodes hold
      When the manifest "../jobs/pretrain.yaml" is submitted
      Then "pretrain" runs in one rack
      When the manifest "../jobs/pretrain.yaml" is submitted as "second"
      Then "second" waits because the quota is used up
      When the manifest "../jobs/chat.yaml" is submitted
      Then "chat" runs
      And "chat" counts against the quota of "serving"

  Rule: Each team keeps its share, whatever the other runs

    Scenario: Research takes back what serving has borrowed
      Then "research" is guaranteed 16 GPUs
      And "serving" is guaranteed 4 GPUs
