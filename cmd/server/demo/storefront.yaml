version: 1
kind: group
name: storefront
description: Two changes are waiting. The edit boots a broken image and rolls itself back; the update is good.
project: demo-project
location: us-central1
instance:
  machineType: e2-medium
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/demo-project/global/images/family/storefront
        diskType: pd-balanced
        diskSizeGb: "20"
  networkInterfaces:
    - network: default
      subnetwork: default
  labels:
    team: shop
group:
  targetSize: 6
  namedPorts:
    - {name: http, port: 8080}
healthCheck:
  type: HTTP
  httpHealthCheck: {port: 8080, requestPath: /healthz}
backends:
  - service: storefront
rollout:
  soak: 5s
  deadline: 20s
