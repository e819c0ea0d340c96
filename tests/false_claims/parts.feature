Feature: False claims about work that Kueue admits in parts

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
    And a queue "serving" with a quota of 2 GPUs
    And a queue "training" with a quota of 2 GPUs
    When the deployment "chat" is submitted to "serving" with:
      | setting        | value |
      | pods           | 3     |
      | each pod needs | 1 GPU |

  Scenario: Work of which a part is admitted does not wait
    Says: "chat" is admitted for only 2 of its 3 pods, and the rest waits because the quota is used up

    Then "chat" waits because the quota is used up

  Scenario: Nothing starts before work of which a part already runs
    Says: "chat" started first

    Then no pod of "chat" runs outside a quota
    When the job "late" is submitted to "training" with 1 pod of 1 GPU each
    Then "late" starts before "chat"
