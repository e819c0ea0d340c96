apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
waitForPodsReady:
  timeout: 5s
  blockAdmission: false
  requeuingStrategy: {backoffBaseSeconds: 5, backoffMaxSeconds: 5}
