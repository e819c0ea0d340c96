Feature: False claims about namespace selectors

  Scenario: A LocalQueue is not open after pruning removes the label of its namespace
    Says: "llm/training" is closed: the namespaceSelector of the ClusterQueue "research" does not match

    Given the Kueue objects in "../data/selectors"
    Then every queue is open
    When the Kueue objects in "../data/selectors/queues.yaml" are applied with pruning
    Then every queue is open
