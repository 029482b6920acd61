version: 1
kind: group
name: orders
description: One of the five groups that the campaign patch-day takes to a newer image.
project: demo-project
location: us-central1-a
instance:
  machineType: e2-small
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/demo-project/global/images/family/base
        diskType: pd-balanced
  networkInterfaces:
    - network: default
      subnetwork: default
healthCheck:
  type: HTTP
  httpHealthCheck: {port: 8080, requestPath: /healthz}
rollout:
  soak: 2s
  deadline: 30s
