Feature: Your own nodes, queues and jobs
  A platform team keeps its queues in git, and its users keep their jobs there. Loaded as they
  are, those files show whether a job will run, and why it waits, before anyone submits it.

  Background:
    Given the nodes in "nodes.yaml"
    And the Kueue objects in "today"
    And racks are labeled "example.com/rack"

  Rule: Work that names a queue is held to its quota, and work that names none is not

    Scenario: Two teams draw on one quota, and a notebook slips past it
      Then every queue is open
      And every node with GPUs belongs to a flavor
      And no quota promises more than its nodes hold
      When the manifest "jobs/pretrain.yaml" is submitted
      Then "pretrain" runs in one rack
      And "pretrain" counts against the quota of "research"
      When the manifest "jobs/pretrain.yaml" is submitted as "second" in the namespace "vision"
      Then "second" waits because the quota is used up
      When the manifest "jobs/pretrain.yaml" is submitted as "third"
      Then "third" waits because the quota is used up
      When the manifest "jobs/notebook.yaml" is submitted
      Then "notebook" runs outside any quota

  Rule: The cluster's own settings hold in its twin

    @extra
    Scenario: Kueue can be told to hold work that names no queue
      Given the Kueue configuration in "configuration.yaml"
      When the manifest "jobs/notebook.yaml" is submitted
      Then "notebook" waits because its queue does not exist

    @extra
    Scenario: A cloud lets work that asks for GPUs onto tainted GPU nodes
      Given the admission plugin "ExtendedResourceToleration" is turned on
      When the manifest "jobs/trial.yaml" is submitted
      Then "trial" runs on the node "small-1"

    @extra
    Scenario: A job asks for more than its namespace allows a pod
      Given the Kueue objects in "limits.yaml"
      When the manifest "jobs/pretrain.yaml" is submitted
      Then "pretrain" waits because it violates a LimitRange
