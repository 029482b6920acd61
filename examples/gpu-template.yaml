# A template for Spot batch nodes with one L4 GPU and a local SSD.
version: 1
kind: template
name: render
project: demo-project
location: us-central1
templateScope: regional

instance:
  machineType: g2-standard-8
  scheduling:
    provisioningModel: SPOT
    instanceTerminationAction: DELETE
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: ubuntu-2404-lts-amd64
        diskSizeGb: 100
    - initializeParams:
        diskType: local-ssd
  networkInterfaces:
    - subnetwork: default
