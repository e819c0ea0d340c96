{apiVersion: v1, kind: Namespace, metadata: {name: llm, labels: {team: red}}}
