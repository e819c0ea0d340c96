Feature: Why a job waits, and what ends the wait
  "Why has my job not started?" is the first thing that a cluster's users ask. The cluster
  owes them a true reason, and a start as soon as that reason is gone.

  Rule: A waiting job is told why

    Background:
      Given 1 block of 2 racks of 2 nodes, each with 1 GPU

    Scenario: The job is larger than the whole quota
      Given a topology-aware queue "training" with a quota of 2 GPUs
      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each
      Then "bert" waits because the quota is too small

    @known-fault:kueue<0.18:step-3:https://github.com/kubernetes-sigs/kueue/pull/11182
    Scenario: The job's total is too large to count
      Four times this much memory is zero in 64 bits.

      Given a queue "ordinary" with a quota of 4Gi of memory
      When the job "bert" is submitted to "ordinary" with 4 pods of 4096Pi of memory each
      Then "bert" waits because the quota is too small

    Scenario: The job needs something that the queue does not hand out
      Given a topology-aware queue "training" with a quota of 4 GPUs
      When the job "bert" is submitted to "training" with 1 pod of 1 of example.com/fpga each
      Then "bert" waits because the queue has no quota for what it needs

    Scenario: The job asks for a level that the data center does not have
      Given a topology-aware queue "training" with a quota of 4 GPUs
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one zone
      Then "bert" waits because the queue does not know that level

    Scenario: The job asks an ordinary queue for a rack
      Given a queue "ordinary" with a quota of 4 GPUs
      When the job "bert" is submitted to "ordinary" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because the queue is not topology-aware

    Scenario: The queue belongs to another team
      Given a topology-aware queue "training" with a quota of 4 GPUs
      And the queue "training" is reserved for other namespaces
      When the job "bert" is submitted to "training" with 1 pod of 1 GPU each
      Then "bert" waits because its namespace may not use the queue

    Scenario: The queue's name is misspelt
      Given there is no queue "trainig jobs"
      When the job "bert" is submitted to "trainig jobs" with 1 pod of 1 GPU each
      Then "bert" waits because its queue does not exist

    Scenario: Two jobs of one shape each get their reason
      Given a topology-aware queue "training" with a quota of 4 GPUs
      When the job "first" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
      And the job "second" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
      Then "first" waits because there is no room for it
      And "second" waits because there is no room for it

  Rule: A job starts when what held it back is gone

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 2 GPUs

    Scenario Outline: A <kind> that held the quota is deleted
      Given the <kind> "first" is running in "training" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      When the job "second" is submitted to "training" with 2 pods of 1 GPU each
      Then "second" waits because the quota is used up
      When "first" is deleted
      Then "second" runs

      Examples:
        | kind         |
        | job          |
        | pod group    |
        | stateful set |

    Scenario: A cordon is lifted
      Given the node "node-2" is cordoned
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it
      When the node "node-2" is uncordoned
      Then "bert" runs in one rack

    Scenario: A taint is lifted
      Given the node "node-2" is tainted "repair=true:NoSchedule"
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it
      When the taint "repair=true:NoSchedule" is lifted from the node "node-2"
      Then "bert" runs in one rack

    Scenario: A node recovers
      Given the node "node-2" stops being ready
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it
      When the node "node-2" is ready again
      Then "bert" runs in one rack

    Scenario: A node gains the label that the job selects
      When the job "bert" is submitted to "training" with:
        | setting        | value         |
        | each pod needs | 1 GPU         |
        | node selector  | driver=latest |
      Then "bert" waits because there is no room for it
      When the node "node-2" is labeled "driver=latest"
      Then "bert" runs on the node "node-2"

    @alone
    @known-fault:kueue<0.18.5:step-5:https://github.com/kubernetes-sigs/kueue/issues/8653
    @known-fault:kueue==0.19.0:step-5:https://github.com/kubernetes-sigs/kueue/issues/8653
    Scenario: An unqueued pod leaves
      It runs alone, since a change to anyone's node makes Kueue look again at all
      waiting work, and would hide a failure to notice the pod leave.

      Given the pod "notebook" is running with 1 GPU on the node "node-2"
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it
      When "notebook" is deleted
      Then "bert" runs in one rack

  Rule: Only room that a pod can really use counts

    Scenario: A cluster with no nodes yet
      Given a topology-aware queue "training" with a quota of 2 GPUs
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it
      When these nodes join:
        | node | rack | has    |
        | a1   | a    | 2 GPUs |
      Then "bert" runs on the node "a1"

    Scenario: A node with GPUs to spare, and no slot for another pod
      Given these nodes:
        | node | has    | pod slots |
        | a1   | 8 GPUs | 2         |
      And a topology-aware queue "training" with a quota of 8 GPUs
      And the job "first" is running in "training" with 2 pods of 1 GPU each
      When the job "second" is submitted to "training" with 1 pod of 1 GPU each
      Then "second" waits because there is no room for it

    @known-fault:kueue>=0.17.1,<0.18.5:step-7:https://github.com/kubernetes-sigs/kueue/issues/13733
    @known-fault:kueue==0.19.0:step-7:https://github.com/kubernetes-sigs/kueue/issues/13733
    Scenario: An unqueued pod has grown
      Given these nodes:
        | node | has    |
        | a1   | 4 CPUs |
      And a topology-aware queue "training" with a quota of 4 CPUs
      And the pod "db" is running with 1 CPU on the node "a1"
      When "db" is resized to 3 CPUs
      Then "db" has 3 CPUs and was not restarted
      When the job "etl" is submitted to "training" with 1 pod of 2 CPUs each
      Then "etl" waits because there is no room for it

    @extra @kinds
    @known-fault:kueue<0.17.4:step-4:https://github.com/kubernetes-sigs/kueue/issues/11287
    Scenario: A leader and its workers need more pod slots than there are
      Given these nodes:
        | node | has    | pod slots |
        | a1   | 8 GPUs | 2         |
      And a topology-aware queue "training" with a quota of 8 GPUs
      When the leader worker set "llama" is submitted to "training" with:
        | setting          | value    |
        | pods             | 3        |
        | each pod needs   | 1 GPU    |
        | leader placement | anywhere |
      Then "llama" waits because there is no room for it

    @alone
    Scenario: A restarted Kueue remembers which nodes are taken
      Given 1 block of 2 racks of 1 node, each with 2 GPUs
      And a topology-aware queue "training" with a quota of 8 GPUs
      And the job "first" is running in "training" with 3 pods of 1 GPU each
      When Kueue restarts
      And the job "second" is submitted to "training" with 2 pods of 1 GPU each
      Then "second" waits because there is no room for it
      And "first" was never evicted

  Rule: An ordinary queue counts quota, and not room

    Scenario: An ordinary queue admits a job that scattered GPUs cannot run
      This is what topology-aware scheduling prevents: the job holds quota and does nothing.

      Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
      And a queue "ordinary" with a quota of 8 GPUs
      And the job "first" is running in "ordinary" with 2 pods of 3 GPUs each
      When the job "wide" is submitted to "ordinary" with 1 pod of 2 GPUs each
      Then "wide" is admitted
      And the pods of "wide" find no node

  Rule: Urgent work goes first, and evicts no more than it must

    Background:
      Given 1 block of 2 racks of 1 node, each with 4 GPUs
      And a topology-aware queue "training" with a quota of 16 GPUs

    Scenario: In strict order with no evictions, the more urgent job is next
      Given the queue "training" keeps a strict order
      And the job "running" is running in "training" with 2 pods of 4 GPUs each
      When the job "routine" is submitted to "training" with 2 pods of 4 GPUs each
      And the job "urgent" is submitted to "training" with:
        | setting        | value  |
        | pods           | 2      |
        | each pod needs | 4 GPUs |
        | priority       | 100    |
      Then "urgent" waits because there is no room for it
      And "running" was never evicted
      When "running" finishes
      Then "urgent" runs
      And "routine" waits because there is no room for it

    Scenario: One job is evicted to free a whole node, and the other runs on
      Given urgent work may evict less urgent work in "training"
      And the job "important" is running in "training" with:
        | setting        | value  |
        | each pod needs | 3 GPUs |
        | priority       | 50     |
      And the job "routine" is running in "training" with 1 pod of 3 GPUs each
      When the job "urgent" is submitted to "training" with:
        | setting        | value  |
        | each pod needs | 4 GPUs |
        | priority       | 100    |
      Then "urgent" runs on the node "node-2"
      And "routine" is evicted
      And "routine" waits because there is no room for it
      And "important" was never evicted
      When "urgent" finishes
      Then "routine" runs

    Scenario: Work of equal urgency is never evicted
      Given urgent work may evict less urgent work in "training"
      And the job "first" is running in "training" with 2 pods of 4 GPUs each
      When the job "second" is submitted to "training" with 1 pod of 4 GPUs each
      Then "second" waits because there is no room for it
      And "first" was never evicted
