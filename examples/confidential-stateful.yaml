# Three SEV-SNP nodes, each of which keeps its data disk and internal address when it is replaced.
version: 1
kind: group
name: vault
project: demo-project
location: europe-west4

instance:
  machineType: n2d-standard-4
  confidentialInstanceConfig:
    confidentialInstanceType: SEV_SNP # AMD Milan and termination on maintenance follow
  shieldedInstanceConfig:
    enableSecureBoot: true
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: ubuntu-2404-lts-amd64
        diskType: pd-balanced
        diskSizeGb: 20
    - deviceName: state
      initializeParams:
        diskType: pd-ssd
        diskSizeGb: 50
  networkInterfaces:
    - subnetwork: default

group:
  targetSize: 3
  statefulPolicy: # recreation with no surge, and no moves between zones, follow
    preservedState:
      disks:
        state: {autoDelete: NEVER}
      internalIPs:
        nic0: {autoDelete: ON_PERMANENT_INSTANCE_DELETION}

healthCheck:
  tcpHealthCheck:
    port: 22
