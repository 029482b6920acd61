version: 1
kind: group
name: control-plane
description: Confidential VMs that keep their state disks and addresses, and are updated one at a time.
project: demo-project
location: europe-west4
instance:
  machineType: n2d-standard-4
  confidentialInstanceConfig:
    confidentialInstanceType: SEV_SNP
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/demo-project/global/images/constellation
        diskType: pd-balanced
        diskSizeGb: "20"
    - deviceName: state
      initializeParams:
        diskType: pd-ssd
        diskSizeGb: "50"
  networkInterfaces:
    - network: default
      subnetwork: default
group:
  targetSize: 3
  statefulPolicy:
    preservedState:
      disks:
        state: {autoDelete: NEVER}
      internalIPs:
        nic0: {autoDelete: ON_PERMANENT_INSTANCE_DELETION}
perInstanceConfigs:
  - {name: control-plane-0, preservedState: {metadata: {node-id: "0"}}}
  - {name: control-plane-1, preservedState: {metadata: {node-id: "1"}}}
  - {name: control-plane-2, preservedState: {metadata: {node-id: "2"}}}
healthCheck:
  type: TCP
  tcpHealthCheck: {port: 6443}
rollout:
  soak: 5s
  deadline: 30s
  snapshot: true
