version: 1
kind: group
name: worker
location: us-central1-a
instance:
  machineType: n2d-standard-4
  confidentialInstanceConfig:
    enableConfidentialCompute: true
    confidentialInstanceType: SEV
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
        diskType: pd-balanced
        diskSizeGb: 50
  networkInterfaces:
    - network: default
group:
  targetSize: 2
