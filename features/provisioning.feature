@extra @karpenter
Feature: Provisioning nodes
  Idle machines cost money, and missing ones cost time. So Karpenter starts a machine only
  when a pod has nowhere to run, picks the cheapest that suits the pod, and gives it back
  when it is empty.

  Rule: A pod gets the cheapest machine that it fits

    Scenario Outline: A pod that needs <needs> gets a machine with <machine>
      Machines double in size from 1 CPU, with 2Gi, 4Gi or 8Gi of memory for each CPU.
      Each keeps a little of both for itself.

      Given a node pool "general"
      When these workloads are deployed to "general":
        | workload | each pod needs |
        | web      | <needs>        |
      Then "web" runs only on machines with <machine>

      Examples:
        | needs                    | machine                   |
        | 3 CPUs and 4Gi of memory | 4 CPUs and 8Gi of memory  |
        | 4 CPUs and 4Gi of memory | 8 CPUs and 16Gi of memory |
        | 1 CPU and 12Gi of memory | 2 CPUs and 16Gi of memory |

  Rule: A workload gets the kind of machine that it asks for, and otherwise the cheaper kind

    Scenario: Each architecture gets machines of its own
      Given a node pool "general"
      When these workloads are deployed to "general":
        | workload | architecture |
        | legacy   | amd64        |
        | modern   | arm64        |
      Then "legacy" runs only on amd64 machines
      And "modern" runs only on arm64 machines

    Scenario: Spot machines are used unless the workload refuses them
      Given a node pool "general"
      When these workloads are deployed to "general":
        | workload |
        | crawler  |
      And these workloads are deployed to "general":
        | workload | capacity  |
        | database | on-demand |
      Then "crawler" runs only on spot machines
      And "database" runs only on on-demand machines

    Scenario: A pool can rule out the cheaper kind
      Given a node pool "steady" with:
        | setting      | value     |
        | capacity     | on-demand |
        | architecture | arm64     |
      When these workloads are deployed to "steady":
        | workload |
        | crawler  |
      Then "crawler" runs only on on-demand machines
      And "crawler" runs only on arm64 machines

  Rule: Pods are packed together, unless they ask to be spread

    Scenario: Small pods share one machine
      Given a node pool "general"
      When these workloads are deployed to "general":
        | workload | pods | each pod needs |
        | web      | 4    | 100m CPU       |
      Then "web" runs in one node

    Scenario: The same pods get a machine in each zone when they ask
      Given a node pool "general"
      When these workloads are deployed to "general":
        | workload | pods | each pod needs | spread over |
        | web      | 4    | 100m CPU       | 4 zones     |
      Then "web" runs across 4 zones

  Rule: A pool never grows past its limit

    Scenario: Work waits while the pool is full, and runs when there is room again
      Given a node pool "capped" with:
        | setting | value  |
        | limit   | 4 CPUs |
      When these workloads are deployed to "capped":
        | workload | each pod needs |
        | first    | 3 CPUs         |
      And these workloads are deployed to "capped":
        | workload | each pod needs |
        | second   | 3 CPUs         |
      Then "first" runs
      And "second" gets no node because "capped" is at its limit
      When "first" is deleted
      Then "second" runs

  Rule: An empty node is given back, and one in use is kept

    Scenario: Only the node whose work has ended is removed
      Given a node pool "thrifty" with:
        | setting             | value |
        | removes empty nodes | yes   |
      And these workloads share one node from "thrifty":
        | workload |
        | web      |
      And these workloads share one node from "thrifty":
        | workload | kind       |
        | campaign | deployment |
        | logs     | daemon set |
      When "campaign" is deleted
      Then the node of "campaign" is gone
      And "web" is left alone
