@capability:node-replacement
Feature: When a node fails under a job
  In a cluster of a thousand machines, one fails every day. Restarting a whole job costs
  hours, so a spare node takes the failed one's place, but only within the rack or block
  that the job requires.

  Rule: A failed node is swapped for a spare, and the other ranks run on

    Background:
      Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 8 GPUs

    Scenario: A taint drives a pod off its node
      Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
      When the node "node-1" is tainted "repair=true:NoExecute"
      Then "bert" runs on the nodes "node-2", "node-3" and "node-4"
      And only rank 0 of "bert" has restarted
      And "bert" was never evicted

    Scenario: A pod ends on a node that takes no new ones
      Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
      When the node "node-1" is tainted "repair=true:NoSchedule"
      And the pod of rank 0 of "bert" is deleted
      Then "bert" runs on the nodes "node-2", "node-3" and "node-4"
      And only rank 0 of "bert" has restarted
      And "bert" was never evicted

    Scenario: A pod ends on a node that is not ready
      Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one block
      When the node "node-1" stops being ready
      And the pod of rank 0 of "bert" is deleted
      Then "bert" runs on the nodes "node-2", "node-3" and "node-4"
      And only rank 0 of "bert" has restarted
      And "bert" was never evicted

    Scenario: A node fails after the job is admitted and before its pods start
      When the job "bert" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 3                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
        | pods are held  | yes                   |
      Then "bert" is admitted
      When the node "node-1" stops being ready
      And the pods of "bert" are released
      Then Kueue ends the pod of rank 0 of "bert"
      And "bert" runs on the nodes "node-2", "node-3" and "node-4"
      And "bert" was never evicted

    Scenario: A stateful set loses a node
      Given the stateful set "server" is running in "training" with:
        | setting        | value                 |
        | pods           | 3                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
      When the node running rank 2 of "server" is lost
      Then "server" runs on the nodes "node-1", "node-2" and "node-4"
      And only rank 2 of "server" has restarted
      And "server" was never evicted

    @known-fault:kueue<0.17.3:step-5:https://github.com/kubernetes-sigs/kueue/issues/9048
    Scenario: A swap needs no spare quota
      Given a topology-aware queue "tight" with a quota of 3 GPUs and 3 CPUs
      And the job "bert" is running in "tight" with 3 pods of 1 GPU and 1 CPU each, required in one block
      When the node running rank 1 of "bert" is lost
      Then "bert" runs in one block
      And "bert" was never evicted
      And only rank 1 of "bert" has restarted

  Rule: A job that is still running is left alone

    Background:
      Given 1 block of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 4 GPUs

    Scenario: Its node is closed to new work
      Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
      When the node "node-1" is tainted "repair=true:NoSchedule"
      And the node "node-2" is cordoned
      Then "bert" runs on the nodes "node-1" and "node-2"
      And "bert" was never evicted

    Scenario: It tolerates the taint
      Given the job "bert" is running in "training" with:
        | setting        | value                 |
        | pods           | 2                     |
        | each pod needs | 1 GPU                 |
        | tolerations    | repair=true:NoExecute |
      When the node "node-1" is tainted "repair=true:NoExecute"
      Then "bert" runs on the nodes "node-1" and "node-2"
      And "bert" was never evicted

    Scenario: Its node is not ready for a moment, and recovers
      Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
      When the node "node-1" stops being ready
      And the node "node-1" is ready again
      Then "bert" runs on the nodes "node-1" and "node-2"
      And "bert" was never evicted

    @known-fault:kueue<0.19:step-8:https://github.com/kubernetes-sigs/kueue/issues/12735
    Scenario: Its node is cordoned while it is not ready, and comes back
      Before 0.19, Kueue gives up on a node that has not been ready for half a minute, the next
      time that the node changes. It moves the job's place to a spare, though the pod stays.

      Given the job "bert" is running in "training" with 1 pod of 1 GPU each, required in one rack
      When the node "node-1" stops being ready
      Then "bert" is admitted
      When the node "node-1" is cordoned
      Then "bert" is admitted
      When the node "node-1" is ready again
      And the job "gpt" is submitted to "training" with 3 pods of 1 GPU each
      Then "gpt" runs on the nodes "node-2", "node-3" and "node-4"
      And "bert" was never evicted

  Rule: When one swap cannot mend a job, it is evicted whole and placed afresh

    Background:
      Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 8 GPUs

    Scenario: A slice has no spare in its rack
      Given the job "bert" is running in "training" with:
        | setting        | value                   |
        | pods           | 2                       |
        | each pod needs | 1 GPU                   |
        | placement      | preferably in one block |
        | slices         | 2 pods per rack         |
      When the node "node-1" is tainted "repair=true:NoExecute"
      Then "bert" is evicted
      And "bert" runs on the nodes "node-3" and "node-4"

    Scenario: Two of its nodes are lost at once
      Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one block
      When the nodes "node-1" and "node-2" are lost
      Then "bert" is evicted
      And "bert" runs in one block

    Scenario: Too few nodes are left to hold it
      Given the job "bert" is running in "training" with 8 pods of 1 GPU each
      When the whole rack "rack-4" is lost
      Then "bert" is evicted
      And "bert" waits because there is no room for it

  Rule: A swap never leaves the required rack or block

    @known-fault:kueue<0.18.6:step-5:https://github.com/kubernetes-sigs/kueue/issues/14292
    @known-fault:kueue>=0.19,<0.19.2:step-5:https://github.com/kubernetes-sigs/kueue/issues/14292
    Scenario Outline: The only spare is in another <level> with a similar name, so the job waits
      Given these nodes:
        | node | <level> | has   |
        | a    | <own>   | 1 GPU |
        | b    | <own>   | 1 GPU |
        | c    | <other> | 1 GPU |
      And a topology-aware queue "training" with a quota of 3 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one <level>
      When the node "a" is lost
      Then "bert" waits because there is no room for it

      Examples:
        | level | own  | other  |
        | rack  | r1   | r10    |
        | block | east | east-2 |

  Rule: A node is the same node under any host name

    @known-fault:kueue<0.18.9:step-5:https://github.com/kubernetes-sigs/kueue/issues/14304
    @known-fault:kueue>=0.19,<0.19.5:step-5:https://github.com/kubernetes-sigs/kueue/issues/14304
    Scenario: A node whose host name is not its name is swapped like any other
      Given these nodes:
        | node | block | has   | labels                        |
        | a    | east  | 1 GPU | kubernetes.io/hostname=host-a |
        | b    | east  | 1 GPU | kubernetes.io/hostname=host-b |
        | c    | east  | 1 GPU | kubernetes.io/hostname=host-c |
      And a topology-aware queue "training" with a quota of 3 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one block
      When the node running rank 0 of "bert" is lost
      Then only rank 0 of "bert" has restarted
      And "bert" was never evicted
      And "bert" runs in one block

    @known-fault:kueue<0.18.9:step-4:https://github.com/kubernetes-sigs/kueue/issues/14304
    @known-fault:kueue>=0.19,<0.19.5:step-4:https://github.com/kubernetes-sigs/kueue/issues/14304
    Scenario: A sound node whose host name is not its name keeps its job
      Kueue takes the node for a lost one, and evicts the job again and again.

      Given these nodes:
        | node | has   | labels                        |
        | a    | 1 GPU | kubernetes.io/hostname=host-a |
      And a topology-aware queue "training" with a quota of 1 GPU
      When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
      Then all admitted work runs whole
      And "bert" was never evicted

    @known-fault:kueue<0.18.5:step-4:https://github.com/kubernetes-sigs/kueue/issues/14009
    @known-fault:kueue==0.19.0:step-4:https://github.com/kubernetes-sigs/kueue/issues/14009
    Scenario: A node that has the name of its rack takes work like any other
      Given these nodes:
        | node  | rack  | has    |
        | dgx-1 | dgx-1 | 8 GPUs |
      And a topology-aware queue "training" with a quota of 8 GPUs
      When the job "bert" is submitted to "training" with 2 pods of 4 GPUs each, required in one rack
      Then "bert" runs on the node "dgx-1"
