apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
  namespace: llm
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    metadata:
      labels: {kueue.x-k8s.io/queue-name: training}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: example.com/evaluate
              resources:
                limits: {nvidia.com/gpu: 4}
