@extra @dashboard @alone
Feature: Kueue's dashboard
  People who never use kubectl learn from KueueViz who holds the GPUs and why their job
  waits. They act on what it shows, so it must show the cluster as it is, and keep up
  with it while the page stays open.

  Rule: Every part of the cluster's set-up has a page

    Background:
      Given these flavors:
        | flavor | node labels |
        | h100   | model=h100  |
        | l4     | model=l4    |
      And a queue "research" with these quotas:
        | flavor | quota  |
        | h100   | 8 GPUs |

    Scenario: The dashboard says what it is
      When the dashboard is opened
      Then the dashboard's title is "Kueue Dashboard"

    Scenario: Each item of the menu leads to its page
      When the dashboard is opened
      And the dashboard's menu item "Resource Flavors" is chosen
      Then the dashboard shows the heading "Resource Flavors"
      When the dashboard's menu item "Workloads" is chosen
      Then the dashboard shows the heading "Workloads"
      When the dashboard's menu item "Local Queues" is chosen
      Then the dashboard shows the heading "Local Queues"
      When the dashboard's menu item "Cluster Queues" is chosen
      Then the dashboard shows the heading "Cluster Queues"
      When the dashboard's menu item "Cohorts" is chosen
      Then the dashboard shows the heading "Cohorts"

    Scenario: The flavors are listed
      When the dashboard is opened
      And the dashboard's menu item "Resource Flavors" is chosen
      Then the dashboard shows these rows:
        | Name | Details |
        | h100 |         |
        | l4   |         |

    Scenario: A flavor's YAML opens, and closes again
      When the dashboard is opened
      And the dashboard's menu item "Resource Flavors" is chosen
      And the dashboard's button "View YAML" is pressed for the flavor "l4"
      Then the dashboard shows the YAML of the flavor "l4"
      When the dashboard's dialog is closed
      Then the dashboard shows no dialog

    Scenario: A cluster queue leads to the local queues that use it
      When the dashboard is opened
      And the dashboard's menu item "Cluster Queues" is chosen
      And the link to the cluster queue "research" is followed
      Then the dashboard shows the heading "Local Queues Using This Cluster Queue"
      And the dashboard shows these rows:
        | Queue Name | Flavor |
        | research   | h100   |
      When the link to the local queue "research" is followed
      Then the dashboard shows the heading "Local Queue Detail: research"

    Scenario: A cluster queue that no one uses says so
      Given the queue "research" has no local queue
      When the dashboard is opened
      And the dashboard's menu item "Cluster Queues" is chosen
      And the link to the cluster queue "research" is followed
      Then the dashboard says "No local queues using this cluster queue"

  Rule: Cohorts show who shares with whom

    Background:
      Given a queue "vision" with a quota of 4 GPUs
      And a queue "speech" with a quota of 4 GPUs
      And these cohorts:
        | cohort    | parent  | queues         |
        | company   |         |                |
        | science   | company | vision, speech |
        | newcomers |         |                |
      And the dashboard is opened

    Scenario: A queue leads to its cohort, and the cohort lists all its queues
      When the dashboard's menu item "Cluster Queues" is chosen
      And the link to the cluster queue "vision" is followed
      And the link to the cohort "science" is followed
      Then the dashboard shows the heading "Cohort Detail: science"
      When the dashboard's menu item "Cohorts" is chosen
      Then the dashboard shows these rows:
        | Cohort Name | Parent  | Cluster Queue Name |
        | science     | company | vision             |
        | science     | company | speech             |

    Scenario: A cohort with no queue still has its page
      When the dashboard's menu item "Cohorts" is chosen
      And the link to the cohort "newcomers" is followed
      Then the dashboard shows the heading "Cohort Detail: newcomers"
      And the dashboard says "No cluster queues are part of this cohort."

    Scenario: Cohorts can be seen as a tree, and as a list again
      When the dashboard's menu item "Cohorts" is chosen
      And the dashboard's button "Tree" is pressed
      Then the dashboard's tree shows the cohort "company" with 1 child
      When the dashboard's button "List" is pressed
      Then the dashboard shows these rows:
        | Cohort Name | Parent  |
        | science     | company |

  Rule: The page follows the work, with no reload

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 2 GPUs
      And a queue "training" with a quota of 4 GPUs

    Scenario: A submitted job appears
      Given the dashboard is opened
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each
      Then the dashboard shows "bert" as running

    Scenario: A job goes from waiting to running
      Given the job "first" is running in "training" with 4 pods of 1 GPU each
      And the dashboard is opened
      When the job "second" is submitted to "training" with 2 pods of 1 GPU each
      Then the dashboard shows "second" as waiting
      When "first" finishes
      Then "second" runs
      And the dashboard shows "second" as running

    Scenario: A preemption shows
      Given urgent work may evict less urgent work in "training"
      And the job "routine" is running in "training" with 4 pods of 1 GPU each
      And the dashboard is opened
      When the job "urgent" is submitted to "training" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "routine" is evicted
      And the dashboard shows "routine" as preempted
      And the dashboard shows "urgent" as running

  Rule: A queue's page tells the truth about that queue

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
      And a queue "vision" with a quota of 4 GPUs
      And a queue "speech" with a quota of 4 GPUs
      And the job "resnet" is running in "vision" with 3 pods of 1 GPU, 500m CPU and 1Gi of memory each
      And the job "whisper" is running in "speech" with 1 pod of 1 GPU each
      And the dashboard is opened

    Scenario: The usage on its page matches the cluster's own figures
      When the dashboard's menu item "Cluster Queues" is chosen
      And the link to the cluster queue "vision" is followed
      Then the dashboard shows these rows:
        | Resource       | Nominal Quota | Usage |
        | nvidia.com/gpu | 4             | 3     |
      And the dashboard's figures for "vision" equal the cluster's
      When "resnet" finishes
      Then the dashboard shows these rows:
        | Resource       | Nominal Quota | Usage |
        | nvidia.com/gpu | 4             | 0     |
      And the dashboard's figures for "vision" equal the cluster's

    @guards-against:https://github.com/kubernetes-sigs/kueue/pull/11212
    Scenario: Each local queue lists only its own work
      KueueViz once listed all the work of the namespace on each queue's page.

      When the link to the local queue "vision" is followed
      Then the dashboard lists "resnet" and no other work
      When the dashboard's menu item "Local Queues" is chosen
      And the link to the local queue "speech" is followed
      Then the dashboard lists "whisper" and no other work
