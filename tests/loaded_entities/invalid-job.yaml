apiVersion: batch/v1
kind: Job
metadata:
  name: invalid
  namespace: llm
  labels: {kueue.x-k8s.io/queue-name: training}
  annotations: {kueue.x-k8s.io/job-min-parallelism: "5"}
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: example.com/invalid}]
