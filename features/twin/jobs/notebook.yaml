apiVersion: batch/v1
kind: Job
metadata:
  name: notebook
spec:
  parallelism: 1
  completions: 1
  completionMode: Indexed
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/notebook
          resources:
            limits: {nvidia.com/gpu: 1}
