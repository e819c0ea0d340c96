@extra @karpenter
Feature: Holding up a drain
  Some work must not be stopped just because its node is due for retirement, so its owner
  can make the drain wait. But a node that can be held forever never gets its security
  patch, so the pool's owner can set a deadline that has the last word.

  Rule: A disruption budget holds the drain for as long as an eviction would break it

    Background:
      Given a node pool "general"

    Scenario: The drain waits at the protected workload, and goes on when its budget is removed
      Given these workloads share one node from "general":
        | workload | kind       |
        | database | deployment |
        | web      | deployment |
        | logs     | daemon set |
      And a disruption budget "always on" keeps 1 pod of "database" running
      When that node is retired
      Then "web" runs again on a new node
      And "database" holds up the drain
      And "logs" is left alone
      When the disruption budget "always on" is removed
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | web       |
        | database  |
        | logs      |
      And that node is gone

    Scenario: A budget with room to spare only slows the drain
      Given these workloads share one node from "general":
        | workload | pods |
        | web      | 3    |
      And a disruption budget "two of three" keeps 2 pods of "web" running
      When that node is retired
      Then that node is gone
      And "web" never has fewer than 2 pods running
      And "web" runs again on a new node

    @guards-against:https://github.com/kubernetes-sigs/karpenter/issues/2361
    Scenario: A pod under two budgets holds its own node, and no other
      Kubernetes refuses to evict such a pod, even when each budget would allow it.

      Given these workloads share one node from "general":
        | workload |
        | database |
      And these workloads share one node from "general":
        | workload |
        | web      |
      And a disruption budget "team" keeps 0 pods of "database" running
      And a disruption budget "platform" keeps 0 pods of "database" running
      When the node of "database" is retired
      And the node of "web" is retired
      Then the node of "web" is gone
      And "database" holds up the drain
      When the disruption budget "platform" is removed
      Then the node of "database" is gone

  Rule: A pod marked "do not disrupt" holds its group and the later ones

    Background:
      Given a node pool "general"

    @known-fault:karpenter<1.1:step-4:https://github.com/aws/karpenter-provider-aws/issues/5858
    Scenario: The drain goes on when the mark is lifted
      Given these workloads share one node from "general":
        | workload | kind       | priority         | do not disrupt |
        | web      | deployment |                  |                |
        | audit    | daemon set |                  | yes            |
        | dns      | deployment | cluster-critical |                |
      When that node is retired
      Then "audit" holds up the drain
      And "dns" is left alone
      When "audit" may be disrupted again
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | web       |
        | audit     |
        | dns       |
      And that node is gone

    Scenario: The drain goes on when the marked pod finishes
      Given these workloads share one node from "general":
        | workload  | kind | do not disrupt |
        | migration | pod  | yes            |
      When that node is retired
      Then "migration" holds up the drain
      When "migration" finishes
      Then that node is gone
      And "migration" is left alone

  Rule: A deadline overrides every hold

    Background:
      Given a node pool "patched" with:
        | setting        | value |
        | drain deadline | 10s   |

    Scenario: Protected workloads are spared for as long as the deadline allows
      Given these workloads share one node from "patched":
        | workload  | takes to stop | do not disrupt |
        | database  | 2s            |                |
        | cache     | 2s            |                |
        | migration | 2s            | yes            |
      And a disruption budget "always on" keeps 1 pod of "database" running
      And a disruption budget "team" keeps 0 pods of "cache" running
      And a disruption budget "platform" keeps 0 pods of "cache" running
      When that node is retired
      Then "database" is spared until the deadline
      And "cache" is spared until the deadline
      And "migration" is spared until the deadline
      And that node is gone by its deadline

    Scenario: A pod that needs days to stop gets only the time that is left
      Given these workloads share one node from "patched":
        | workload | takes to stop |
        | archive  | 48h           |
      When that node is retired
      Then that node is gone by its deadline

    @known-fault:karpenter<1.6:step-4:https://github.com/kubernetes-sigs/karpenter/issues/2316
    Scenario: A pod that was already stopping is cut short too
      Given these workloads share one node from "patched":
        | workload | takes to stop |
        | archive  | 48h           |
      And "archive" is already stopping
      When that node is retired
      Then that node is gone by its deadline
