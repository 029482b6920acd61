version: 1
kind: nodepool
location: us-central1
nodePool:
  initialNodeCount: 1
  management: {autoRepair: true, autoUpgrade: true}
  config:
    machineType: e2-standard-4
    diskSizeGb: 100
