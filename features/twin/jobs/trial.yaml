apiVersion: batch/v1
kind: Job
metadata:
  name: trial
  labels: {kueue.x-k8s.io/queue-name: trials}
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trial
          resources:
            limits: {nvidia.com/gpu: 4}
