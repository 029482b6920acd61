version: 1
kind: template
name: render
description: Spot GPU nodes, which the render farm's scheduler makes from this template.
project: demo-project
location: us-central1
instance:
  machineType: g2-standard-8
  scheduling: {provisioningModel: SPOT}
  disks:
    - boot: true
      autoDelete: true
      initializeParams: {sourceImage: ubuntu-2404-lts-amd64, diskSizeGb: 100}
  networkInterfaces:
    - subnetwork: default
