Feature: A change to the queues, tried before it is merged
  Production refuses edits that an empty cluster accepts, and it has work running. So a change
  is applied onto today's objects, with today's work in place.

  Background:
    Given the nodes in "nodes.yaml"
    And the Kueue objects in "today"

  Rule: A change leaves running work alone, whether production takes it or refuses it

    Scenario: Running work outlasts a change that is accepted, and one that is refused
      When the manifest "jobs/pretrain.yaml" is submitted
      And the job "tuning" is submitted to "vision/training" with 2 pods of 4 GPUs each
      Then "tuning" waits because the quota is used up
      When the Kueue objects in "changes/more-quota.yaml" are applied
      Then the change is accepted
      And "tuning" runs
      When the Kueue objects in "changes/other-topology.yaml" are applied
      Then the change is refused
      And no running work is evicted

  Rule: A directory is the whole desired state, so a queue that it lacks is deleted

    @extra
    Scenario: Work for a deleted queue waits until the queue is back
      When the Kueue objects in "changes/research-only" are applied
      Then every queue is open
      When the job "probe" is submitted to "trials" with 1 pod of 1 GPU each
      Then "probe" waits because its queue does not exist
      When the Kueue objects in "today" are applied
      Then "probe" counts against the quota of "trials"

    @extra
    Scenario: A single file is the whole desired state only with pruning
      When the Kueue objects in "today/flavors.yaml" are applied with pruning
      And the job "probe" is submitted to "trials" with 1 pod of 1 GPU each
      Then "probe" waits because its queue does not exist

    @extra
    Scenario: A directory that holds only a part of the queues is applied without pruning
      When the Kueue objects in "changes/research-only" are applied without pruning
      And the job "probe" is submitted to "trials" with 1 pod of 1 GPU each
      Then "probe" counts against the quota of "trials"
