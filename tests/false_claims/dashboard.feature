@extra @dashboard @alone
Feature: False claims about the dashboard

  Background:
    Given 1 block of 1 rack of 1 node, each with 2 GPUs
    And these flavors:
      | flavor |
      | plain  |
      | other  |
    And a queue "training" with these quotas:
      | flavor | quota  |
      | plain  | 2 GPUs |
    And the job "bert" is running in "training" with 1 pod of 1 GPU each
    And the dashboard is opened

  Scenario: A dashboard with another title
    Says: it is "Kueue Dashboard"
    Then the dashboard's title is "Kueue"

  Scenario: A heading of another page
    Says: Total Workloads
    Then the dashboard shows the heading "Cohorts"

  Scenario: A used queue does not say that it is unused
    Says: Cluster Queue Detail: training
    When the link to the cluster queue "training" is followed
    Then the dashboard says "No local queues using this cluster queue"

  Scenario: A row with a wrong figure
    Says: it lacks Name Pods Count bert 2
    Then the dashboard shows these rows:
      | Name | Pods Count |
      | bert | 2          |

  Scenario: A cohort with fewer children
    Says: company 1 child
    Given these cohorts:
      | cohort  | parent  |
      | company |         |
      | science | company |
    When the dashboard's menu item "Cohorts" is chosen
    And the dashboard's button "Tree" is pressed
    Then the dashboard's tree shows the cohort "company" with 2 children

  Scenario: The YAML of another flavor
    Says: name: plain
    When the dashboard's menu item "Resource Flavors" is chosen
    And the dashboard's button "View YAML" is pressed for the flavor "plain"
    Then the dashboard shows the YAML of the flavor "other"

  Scenario: A dialog that is still open
    Says: a dialog is open
    When the dashboard's menu item "Resource Flavors" is chosen
    And the dashboard's button "View YAML" is pressed for the flavor "plain"
    Then the dashboard shows no dialog

  Scenario: Running work is not shown as waiting
    Says: it shows "bert" as running
    Then the dashboard shows "bert" as waiting

  Scenario: A queue that has more work than that
    Says: it lists bert, gpt
    Given the job "gpt" is running in "training" with 1 pod of 1 GPU each
    And the link to the local queue "training" is followed
    Then the dashboard lists "bert" and "gpt" and no other work
    And the dashboard lists "bert" and no other work

  Scenario: The figures of another queue
    Says: Cluster Queue Detail: training
    Given a queue "idle" with a quota of 2 GPUs
    When the link to the cluster queue "training" is followed
    Then the dashboard's figures for "idle" equal the cluster's
