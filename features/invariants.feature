Feature: What holds whatever happens
  Most promises say where one job goes. A few must hold of every cluster and every job,
  however busy the day. These are the ones that `rackproof explore` tries to break.

  Rule: Nothing is promised twice, and nothing that fits is left waiting

    Scenario: Two jobs contend for one quota, and the first is deleted
      Given 1 block of 2 racks of 2 nodes, each with 2 GPUs
      And the pod "monitor" is running with 1 GPU on the node "node-1"
      And a topology-aware queue "research" with a quota of 6 GPUs
      And the job "first" is running in "research" with 4 pods of 1 GPU each, required in one rack
      When the job "second" is submitted to "research" with 2 pods of 2 GPUs each, required in one rack
      Then "second" waits because the quota is used up
      And no node is overcommitted
      And no queue is over its quota
      And no work waits that plainly fits
      When "first" is deleted
      Then "second" runs
      And all admitted work runs whole
      And all running work keeps to its required domains
      And all running work has its ranks in order
