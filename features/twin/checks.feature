Feature: Admission checks
  Some work must be approved after it gets its quota: by a budget service, or by a cloud that has
  to find the machines. Neither runs beside a twin, so the scenario gives their answers.

  Background:
    Given the nodes in "nodes.yaml"
    And the Kueue objects in "today"

  Rule: Work holds its quota while it waits for a check, and starts only if the check approves

    Scenario: A rejected job gives way to one that is approved
      Given the Kueue objects in "checks/budget.yaml"
      When the manifest "jobs/pretrain.yaml" is submitted
      And the manifest "jobs/pretrain.yaml" is submitted as "second"
      And the check "budget" rejects "pretrain"
      Then "pretrain" is evicted
      And "second" waits for the check "budget"
      When the check "budget" approves "second"
      Then "second" runs

    @extra
    Scenario: A job starts on machines that the cloud has found for it
      Given the Kueue objects in "checks/cloud.yaml"
      When the manifest "jobs/trial.yaml" is submitted
      And the manifest "jobs/trial.yaml" is submitted as "second"
      And the check "cloud" rejects "trial"
      Then "trial" is evicted
      And "second" waits for the check "cloud"
      And "second" is given the flavor "rented"
      When these nodes join:
        | node     | has    | labels                 |
        | rented-1 | 4 GPUs | example.com/model=a100 |
      And the check "cloud" approves "second"
      Then "second" runs on the node "rented-1"
