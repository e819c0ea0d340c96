Feature: What else a repository holds
  Queues are rarely alone in git. Admission policies decide what may be submitted, Helm values
  configure Kueue, and CronJobs submit work at night. The twin loads them as they are.

  Background:
    Given the nodes in "nodes.yaml"
    And the Kueue objects in "today"

  Rule: An admission policy holds in the twin, with its parameters

    Scenario: A job over the limit is rejected until the limit is raised, and a frozen quota stays
      Given the Kueue objects in "policies"
      When the manifest "jobs/pretrain.yaml" is submitted
      Then "pretrain" is rejected
      When the Kueue objects in "changes/larger-jobs.yaml" are applied
      And the manifest "jobs/pretrain.yaml" is submitted as "second"
      Then "second" runs
      When the Kueue objects in "changes/more-quota.yaml" are applied
      Then the change is refused
      When the manifest "jobs/pretrain.yaml" is submitted as "third"
      Then "third" waits because the quota is used up

  Rule: A CronJob's runs are held to the quota, and Helm values configure Kueue

    Scenario: A nightly job takes quota, and work that names no queue is held
      Given the Kueue configuration in "helm/values.yaml"
      When the manifest "scheduled/nightly.yaml" is submitted
      Then "nightly" runs
      And "nightly" counts against the quota of "research"
      When the manifest "jobs/pretrain.yaml" is submitted
      Then "pretrain" waits because the quota is used up
      When "nightly" finishes
      Then "pretrain" runs
      When the manifest "jobs/notebook.yaml" is submitted
      Then "notebook" waits because its queue does not exist
