# Spot nodes for batch work in a GKE cluster, scaling from none to six.
version: 1
kind: nodepool
name: batch
project: demo-project
location: us-central1-a
cluster: demo

serviceAccount:
  accountId: batch-nodes

nodePool:
  initialNodeCount: 1
  autoscaling:
    minNodeCount: 0
    maxNodeCount: 6
  config:
    machineType: n2d-standard-4
    spot: true
    labels:
      workload: batch
    taints:
      - {key: workload, value: batch, effect: NO_SCHEDULE}
