Feature: False claims about devices

  Rule: Generated devices

    Background:
      Given GPUs are claimed as devices
      And these nodes:
        | node  |
        | mixed |
      And these devices:
        | node  | has   | attributes                  |
        | mixed | 1 GPU | model=h100, pcieRoot=first  |
        | mixed | 1 GPU | model=a100, pcieRoot=second |
      And a queue "research" with a quota of 3 GPUs

    Scenario: One of a job's devices has another model
      Says: "bert" holds gpu-1 of mixed (model=a100)

      Given the job "bert" is running in "research" with 2 pods of 1 GPU each
      Then "bert" gets only devices with "model=h100"

    Scenario: A job's devices lack the attribute
      Says: (no vendor)

      Given the job "bert" is running in "research" with 1 pod of 1 GPU each
      Then "bert" gets only devices with "vendor=acme"

    Scenario: A job that holds no device has none of the model
      Says: "etl" holds no device

      Given the job "etl" is running in "research" with 1 pod of 1 CPU each
      Then "etl" gets only devices with "model=h100"

    Scenario: The devices of a pod have different PCIe roots
      Says: gpu-0 of mixed (resource.kubernetes.io/pcieRoot=first), gpu-1 of mixed

      Given the job "bert" is running in "research" with 1 pod of 2 GPUs each
      Then each pod of "bert" gets devices with the same "pcieRoot"

    Scenario: A job that gets a device does not wait for one
      Says: "bert" runs on mixed

      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" waits for a device

    Scenario: A job that waits for quota does not wait for a device
      Says: "bert" waits because the quota is too small

      When the job "bert" is submitted to "research" with 4 pods of 1 GPU each
      Then "bert" waits for a device

    Scenario: A job that lacks CPUs does not wait for a device
      Says: Insufficient cpu

      When the job "bert" is submitted to "research" with 1 pod of 1 GPU and 100 CPUs each
      Then "bert" waits for a device

    Scenario: A job no longer waits once a device is released
      Says: Expected: it to wait for a device

      Given the job "first" is running in "research" with 1 pod of 2 GPUs each
      When the job "second" is submitted to "research" with 1 pod of 1 GPU each
      Then "second" waits for a device
      When "first" is deleted
      Then "second" waits for a device

    Scenario: A quota exceeds the devices of the nodes
      Says: 3 of nvidia.com/gpu is promised in "research" (by "research"), and the nodes hold 2

      Then no quota promises more than its nodes hold

    Scenario: Free devices and quota do not start a job in a queue on hold
      Says: there is quota of "research" and room on mixed

      When the queue "research" is put on hold
      And the job "bert" is submitted to "research" with 2 pods of 1 GPU each
      Then no work waits that plainly fits

  Rule: Nodes without devices

    Scenario: A job that an untolerated taint keeps from free GPUs does not wait for a device
      Says: each node that has devices rejects a pod of "bert" for another reason

      Given GPUs are claimed as devices
      And these nodes:
        | node | has    | taints              |
        | gpu  | 2 GPUs | gpu=true:NoSchedule |
        | cpu  | 8 CPUs |                     |
      And a queue "research" with a quota of 2 GPUs
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" waits for a device

  Rule: Loaded devices

    Scenario: Two claims hold one device
      Says: gpu-0 of gpu-1 is allocated to the claim

      Given the nodes in "../../features/twin/devices/nodes.yaml"
      And the Kueue objects in "../data/devices/twice.yaml"
      And the pod "bystander" is running with 1 CPU
      Then no device is allocated twice

    Scenario: A claim for more memory than any device has is not served
      Says: cannot allocate all claims

      Given the nodes in "../../features/twin/devices/nodes.yaml"
      When the manifest "../data/devices/small-gpu.yaml" is submitted
      Then "large" runs
