version: 1
kind: vm
name: reports
description: Builds the nightly reports.
project: demo-project
location: us-central1-a
instance:
  machineType: n2-standard-2
  labels: {team: finance}
  disks:
    - boot: true
      autoDelete: true
      initializeParams: {sourceImage: debian-12, diskType: pd-balanced}
    - deviceName: data
      initializeParams: {diskName: reports-data, diskType: pd-balanced, diskSizeGb: 100}
  networkInterfaces:
    - subnetwork: default
