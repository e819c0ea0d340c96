apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  namespace: llm
  labels: {kueue.x-k8s.io/queue-name: training}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/pretrain
          resources:
            limits: {nvidia.com/gpu: 4}
