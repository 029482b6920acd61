version: 1
kind: group
name: control-plane
location: us-central1-a
instance:
  machineType: n2d-standard-4
  confidentialInstanceConfig:
    enableConfidentialCompute: true
    confidentialInstanceType: SEV_SNP
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-amd64
        diskType: pd-balanced
        diskSizeGb: 20
    - deviceName: state
      autoDelete: true
      initializeParams:
        diskType: pd-ssd
        diskSizeGb: 30
  networkInterfaces:
    - network: default
  metadata:
    items:
      - key: startup-script
        value: |
          #!/bin/bash
          # A stand-in that passes the health check. Start your own API server here.
          mkdir -p /srv/empty
          systemd-run --unit stand-in python3 -m http.server --directory /srv/empty 6443
group:
  targetSize: 3
  namedPorts:
    - {name: kubernetes, port: 6443}
  statefulPolicy:
    preservedState:
      disks:
        state: {autoDelete: ON_PERMANENT_INSTANCE_DELETION}
      internalIPs:
        nic0: {autoDelete: ON_PERMANENT_INSTANCE_DELETION}
healthCheck:
  type: TCP
  tcpHealthCheck:
    port: 6443
rollout:
  snapshot: true
