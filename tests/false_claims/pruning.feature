@extra
Feature: False claims after a change that deletes queues

  Background:
    Given the nodes in "../../features/twin/nodes.yaml"
    And the Kueue objects in "../../features/twin/today"

  Scenario: Work is not admitted by a queue that the applied directory lacks
    Says: its queue does not exist

    When the Kueue objects in "../../features/twin/changes/research-only" are applied
    And the manifest "../../features/twin/jobs/trial.yaml" is submitted
    Then "trial" is admitted
