version: 1
kind: nodepool
location: us-central1
nodePool:
  initialNodeCount: 1
  config:
    machineType: e2-standard-4
    diskSizeGb: 100
