# What the three environments share. A file whose name begins with _ is not applied by itself.
version: 1
kind: group
project: demo-project
location: us-central1-a

instance:
  machineType: e2-small
  disks:
    - boot: true
      autoDelete: true
      initializeParams: {sourceImage: debian-12, diskType: pd-balanced, diskSizeGb: 20GB}
  networkInterfaces:
    - subnetwork: default
  tags: [shop]
  labels:
    app: shop
  metadata:
    startup-script: !file startup.sh

group:
  targetSize: 1

healthCheck:
  httpHealthCheck: {port: 80}

rollout:
  soak: 30s
