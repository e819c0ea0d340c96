Feature: Plain GPU requests that devices serve
  A cluster that moves to Dynamic Resource Allocation still has manifests that ask for a number of GPUs. They must
  keep running, on the same quota as the jobs that claim devices.

  Background:
    Given devices serve plain GPU requests
    And these nodes:
      | node |
      | n1   |
    And these devices:
      | node | has    | attributes |
      | n1   | 6 GPUs | model=h100 |
    And a queue "research" with a quota of 4 GPUs

  Rule: A plain request gets a device, and is charged once

    Scenario: A plain request gets a device
      When the job "legacy" is submitted to "research" with 1 pod of 1 GPU each
      Then "legacy" gets only devices with "model=h100"
      And "research" uses 1 GPU
      And no node is overcommitted

    Scenario: A plain request that exceeds the quota waits
      When the job "legacy" is submitted to "research" with 1 pod of 5 GPUs each
      Then "legacy" waits because the quota is too small

    Scenario: A plain request and a claim draw on one quota
      Given the job "legacy" is running in "research" with 1 pod of 2 GPUs each
      When the job "modern" is submitted to "research" with:
        | setting         | value      |
        | each pod needs  | 2 GPUs     |
        | device selector | model=h100 |
      Then "modern" runs
      And "research" uses 4 GPUs
      And no device is allocated twice
