@extra @karpenter
Feature: Draining a node
  An application that outlives its log shipper loses its last words, and one that outlives
  its network agent drops its last requests. So Karpenter empties a node in four groups:
  ordinary pods, ordinary daemons, critical pods and critical daemons.

  Background:
    Given a node pool "general"

  Rule: Each group is gone before the next is touched

    @known-fault:karpenter<1.1:step-3:https://github.com/aws/karpenter-provider-aws/issues/5858
    Scenario: All four groups stop in turn
      Given these workloads share one node from "general":
        | workload | kind       | priority         | takes to stop |
        | checkout | deployment |                  | 6s            |
        | logs     | daemon set |                  | 2s            |
        | dns      | deployment | cluster-critical | 2s            |
        | ingress  | deployment | node-critical    | 2s            |
        | network  | daemon set | node-critical    | 1s            |
        | disks    | daemon set | cluster-critical | 1s            |
      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads      |
        | checkout       |
        | logs           |
        | dns, ingress   |
        | network, disks |
      And that node is gone

    @known-fault:karpenter<1.1:step-3:https://github.com/aws/karpenter-provider-aws/issues/5858
    Scenario Outline: With only two groups on the node, <first> still go before <second>
      Given these workloads share one node from "general":
        | workload | kind          | priority          | takes to stop |
        | <second> | <second kind> | <second priority> | 1s            |
        | <first>  | <first kind>  | <first priority>  | 5s            |
      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | <first>   |
        | <second>  |

      Examples:
        | first            | first kind | first priority   | second           | second kind | second priority  |
        | ordinary pods    | deployment |                  | critical pods    | deployment  | cluster-critical |
        | ordinary pods    | deployment |                  | critical daemons | daemon set  | node-critical    |
        | ordinary daemons | daemon set |                  | critical pods    | deployment  | node-critical    |
        | ordinary daemons | daemon set |                  | critical daemons | daemon set  | cluster-critical |
        | critical pods    | deployment | cluster-critical | critical daemons | daemon set  | node-critical    |

    @known-fault:karpenter<1.1:step-3:https://github.com/aws/karpenter-provider-aws/issues/5858
    Scenario: One slow pod holds its whole group
      Given these workloads share one node from "general":
        | workload | kind       | pods | takes to stop |
        | web      | deployment | 5    | 500ms         |
        | database | deployment | 1    | 6s            |
        | logs     | daemon set |      |               |
      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads     |
        | web, database |
        | logs          |

    @known-fault:karpenter<1.1:step-3:https://github.com/aws/karpenter-provider-aws/issues/5858
    Scenario: The highest numeric priority does not make a pod critical
      Given these workloads share one node from "general":
        | workload | kind       | priority      | takes to stop |
        | payments | deployment | 1,000,000,000 | 5s            |
        | logs     | daemon set |               | 1s            |
      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | payments  |
        | logs      |

  Rule: A drain neither stops nor waits for what has no need to move

    Scenario: A finished pod is left alone
      Given these workloads share one node from "general":
        | workload | kind       |
        | backup   | pod        |
        | web      | deployment |
      And "backup" finishes
      When that node is retired
      Then that node is gone
      And "backup" is left alone

    Scenario: An agent that tolerates the retirement stays to the end
      Given these workloads share one node from "general":
        | workload | kind       | tolerates retirement |
        | watchdog | daemon set | yes                  |
        | web      | deployment |                      |
      When that node is retired
      Then that node is gone
      And "watchdog" is left alone

  Rule: The work moves on, and the node goes

    Scenario: Evicted work runs again on a new node
      Given these workloads share one node from "general":
        | workload | kind       | pods | takes to stop |
        | web      | deployment | 3    | 1s            |
        | logs     | daemon set |      | 1s            |
      When that node is retired
      Then "web" runs again on a new node
      And nothing new lands on that node
      And that node is gone
      And "logs" runs again on a new node

    Scenario: The other nodes of the pool are not touched
      Given these workloads share one node from "general":
        | workload |
        | search   |
      And these workloads share one node from "general":
        | workload |
        | web      |
      When the node of "web" is retired
      Then that node is gone
      And "search" is left alone

  Rule: A training job whose node is retired becomes whole again, as close together as it requires

    Background:
      Given the nodes come from "general"

    Scenario: A spare node in the rack takes over
      Given 1 block of 2 racks of 3 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 6 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
      When the node running rank 0 of "bert" is retired
      Then that node is gone
      And "bert" runs in one rack
      And "bert" was never evicted

    Scenario: With no spare in its rack, the whole job moves to another
      Given these nodes:
        | node | rack | has   |
        | a1   | a    | 1 GPU |
        | a2   | a    | 1 GPU |
      And a topology-aware queue "training" with a quota of 4 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
      And these nodes join:
        | node | rack | has   |
        | b1   | b    | 1 GPU |
        | b2   | b    | 1 GPU |
      When the node "a1" is retired
      Then that node is gone
      And "bert" is evicted
      And "bert" runs on the nodes "b1" and "b2"
