version: 1
kind: nodepool
name: ci-runners
project: demo-project
location: us-central1
cluster: demo-regional
nodePool:
  initialNodeCount: 1
  config:
    machineType: n2d-standard-4
    spot: true
    taints:
      - {key: workload, value: ci, effect: NO_SCHEDULE}
