version: 1
kind: template
name: spot-gpu
location: us-central1
instance:
  machineType: g2-standard-8
  scheduling:
    provisioningModel: SPOT
    instanceTerminationAction: STOP
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
        diskType: pd-balanced
        diskSizeGb: 100
    - deviceName: scratch
      autoDelete: true
      initializeParams:
        diskType: local-ssd
  networkInterfaces:
    - network: default
