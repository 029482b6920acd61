version: 1
kind: template
location: us-central1
instance:
  machineType: e2-standard-2
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/debian-cloud/global/images/family/debian-13
        diskType: pd-balanced
        diskSizeGb: 20
  networkInterfaces:
    - network: default
