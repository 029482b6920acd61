# Three members with names of their own, whose data is snapshotted before a rollout takes them.
version: 1
kind: group
name: etcd
project: demo-project
location: us-central1-a
instance:
  machineType: e2-standard-2
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: debian-12
        diskType: pd-balanced
    - deviceName: data
      initializeParams:
        diskType: pd-ssd
        diskSizeGb: 20
  networkInterfaces:
    - subnetwork: default
group:
  statefulPolicy:
    preservedState:
      disks:
        data: {autoDelete: NEVER}
      internalIPs:
        nic0: {autoDelete: ON_PERMANENT_INSTANCE_DELETION}
perInstanceConfigs: # a size of 3 follows
  - name: etcd-0
    preservedState:
      metadata: {node-id: "0"}
  - name: etcd-1
    preservedState:
      metadata: {node-id: "1"}
  - name: etcd-2
    preservedState:
      metadata: {node-id: "2"}
healthCheck:
  tcpHealthCheck:
    port: 22
rollout:
  snapshot: true
