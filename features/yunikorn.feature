@extra @yunikorn
Feature: Sharing a cluster through YuniKorn
  Teams that share machines need more from a scheduler than a free node. A distributed job is useless until all its pods
  start, and each team must get its share and no more, even after the scheduler has crashed.

  Background:
    Given these nodes:
      | node | has    |
      | n1   | 4 CPUs |
      | n2   | 4 CPUs |

  Rule: A gang starts whole, or not at all

    Scenario: A gang that fits takes the room that its placeholders held
      When the gang "mpi" is submitted with 4 pods of 2 CPUs each
      Then the pods of "mpi" take the places of its placeholders
      And YuniKorn counts 8 CPUs for "mpi"

    Scenario: A gang waits until there is room for its last pod
      Given the pod "db" is running with 2 CPUs, scheduled by YuniKorn
      When the gang "mpi" is submitted with 4 pods of 2 CPUs each
      Then "mpi" waits for room
      When "db" is deleted
      Then the pods of "mpi" take the places of its placeholders

  Rule: A gang does not hold room for ever
    Its time-out starts when its first placeholder gets a node.

    Background:
      Given the pod "db" is running with 4 CPUs, scheduled by YuniKorn
      And the pod "cache" is running with 4 CPUs, scheduled by YuniKorn

    Scenario: After a hard time-out the gang fails, and others get the room
      When the gang "mpi" is submitted with:
        | setting            | value    |
        | pods               | 3        |
        | each pod needs     | 2 CPUs   |
        | time-out           | 2s       |
        | after the time-out | it fails |
      Then "mpi" waits for room
      When "cache" is deleted
      Then "mpi" times out and fails
      When the pod "web" is submitted with 4 CPUs, scheduled by YuniKorn
      Then "web" runs

    Scenario: After a soft time-out the pods that fit start alone
      When the gang "mpi" is submitted with:
        | setting            | value               |
        | pods               | 3                   |
        | each pod needs     | 2 CPUs              |
        | time-out           | 2s                  |
        | after the time-out | it starts what fits |
      Then "mpi" waits for room
      When "cache" is deleted
      Then "mpi" times out and runs 2 of its pods

  Rule: A queue never takes more than its limit

    Background:
      Given a YuniKorn queue "team" with a limit of 4 CPUs
      And the pod "first" is running with 3 CPUs, scheduled by YuniKorn in "team"

    Scenario: A pod waits at the limit, though a node is free
      When the pod "second" is submitted with 2 CPUs, scheduled by YuniKorn in "team"
      Then "second" waits at the limit of its queue
      When "first" finishes
      Then "second" runs

    Scenario: A queue may fill its limit exactly
      When the pod "second" is submitted with 1 CPU, scheduled by YuniKorn in "team"
      Then "second" runs
      And YuniKorn counts 4 CPUs in the queue "team"

    Scenario: A gang waits until its queue has room for all of it
      When the gang "mpi" is submitted with 2 pods of 1 CPU each, in "team"
      Then "mpi" waits at the limit of its queue
      When "first" is deleted
      Then the pods of "mpi" take the places of its placeholders

  Rule: A queue takes back its guarantee, but never from another's

    Background:
      Given these YuniKorn queues:
        | queue      | guarantee |
        | production | 4 CPUs    |
        | research   | 4 CPUs    |
        | spare time |           |
      And the pod "paper" is running with 4 CPUs, scheduled by YuniKorn in "research"

    Scenario: Work with no guarantee gives way
      Given the pod "hobby" is running with 4 CPUs, scheduled by YuniKorn in "spare time"
      When the pod "shop" is submitted with 4 CPUs, scheduled by YuniKorn in "production"
      Then YuniKorn preempts "hobby"
      And "shop" runs
      And YuniKorn spares "paper"

    Scenario: Work within its guarantee stays, though another guarantee goes unmet
      Given the pod "outsider" is running with 4 CPUs, scheduled by kube-scheduler
      When the pod "shop" is submitted with 4 CPUs, scheduled by YuniKorn in "production"
      Then "shop" waits for room
      And YuniKorn spares "paper"

    Scenario: A queue that has its guarantee takes nothing more by force
      Given the pod "hobby" is running with 4 CPUs, scheduled by YuniKorn in "spare time"
      When the pod "appendix" is submitted with 4 CPUs, scheduled by YuniKorn in "research"
      Then "appendix" waits for room
      And YuniKorn spares "hobby"

  Rule: YuniKorn knows what other schedulers have placed

    @known-fault:yunikorn<=1.9:step-4:https://github.com/apache/yunikorn-k8shim/pull/1050
    Scenario: The pod of another scheduler counts on its node
      Given the node "n2" is cordoned
      And the pod "db" is running with 1 CPU, scheduled by YuniKorn
      And the pod "cache" is running with 2 CPUs, scheduled by kube-scheduler
      Then YuniKorn counts 3 CPUs on the node "n1"

  Rule: A restart of the scheduler loses nothing

    Scenario: Running pods are counted again, and a waiting one starts once there is room
      Given a YuniKorn queue "team" with a limit of 4 CPUs
      And the pod "first" is running with 3 CPUs, scheduled by YuniKorn in "team"
      When the pod "second" is submitted with 2 CPUs, scheduled by YuniKorn in "team"
      Then "second" waits at the limit of its queue
      When YuniKorn restarts
      Then YuniKorn counts 3 CPUs for "first"
      And YuniKorn counts 3 CPUs in the queue "team"
      And "second" waits at the limit of its queue
      When "first" is deleted
      Then "second" runs

    Scenario: A waiting gang keeps its placeholders
      Given the pod "db" is running with 2 CPUs, scheduled by YuniKorn
      When the gang "mpi" is submitted with 4 pods of 2 CPUs each
      Then "mpi" waits for room
      When YuniKorn restarts
      Then YuniKorn counts 6 CPUs for "mpi"
      And "mpi" waits for room
      When "db" is deleted
      Then the pods of "mpi" take the places of its placeholders
