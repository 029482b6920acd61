extends: _base.yaml
name: shop-production
location: us-central1
instance:
  machineType: e2-standard-2
  labels: {env: prod}
group: null # the autoscaler decides the size
autoscaling:
  minNumReplicas: 3
  maxNumReplicas: 12
  cpuUtilization: {utilizationTarget: 0.6}
rollout:
  steps: [1, 50%, 100%]
