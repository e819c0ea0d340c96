apiVersion: batch/v1
kind: Job
metadata:
  name: late
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {requests: {example.com/late-gpu: 1}, limits: {example.com/late-gpu: 1}}
