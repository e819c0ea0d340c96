@extra
Feature: A snapshot of a cluster at work
  Whether a job starts today depends on what is running today. A snapshot brings that work
  along, on the same nodes and holding the same quota.

  Background:
    Given the snapshot in "snapshot"

  Rule: A new job meets the room and the quota that were left

    Scenario: Running work keeps its rack and its quota
      When the manifest "jobs/pretrain.yaml" is submitted
      Then "pretrain" runs on the nodes "gpu-b1" and "gpu-b2"
      When the manifest "jobs/pretrain.yaml" is submitted as "second"
      Then "second" waits because the quota is used up
      And no running work is evicted

  Rule: The snapshot's work is work like any other

    Scenario: It can be named, and ended
      When the manifest "jobs/pretrain.yaml" is submitted
      And the manifest "jobs/pretrain.yaml" is submitted as "second"
      Then "vision/job-finetune-2a9aa" runs on the nodes "gpu-a1" and "gpu-a2"
      And "vision/job-finetune-2a9aa" is given the flavor "h100"
      And "vision/job-finetune-2a9aa" was never evicted
      When "vision/job-finetune-2a9aa" is deleted
      Then "second" runs on the nodes "gpu-a1" and "gpu-a2"

    Scenario: What must always hold covers it
      When the manifest "jobs/pretrain.yaml" is submitted
      And the manifest "jobs/pretrain.yaml" is submitted as "second"
      Then no node is overcommitted
      And no queue is over its quota
      And all admitted work runs whole
      And all running work keeps to its required domains
      And all running work has its ranks in order
      And no work waits that plainly fits
