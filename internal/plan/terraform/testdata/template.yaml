creationTimestamp: '2026-12-26T01:05:31.265-08:00'
description: Night work
id: '4473272618380997833'
kind: compute#instanceTemplate
name: batch
properties:
  canIpForward: false
  disks:
  - autoDelete: true
    boot: true
    deviceName: persistent-disk-0
    index: 0
    initializeParams:
      diskSizeGb: '30'
      sourceImage: https://compute.googleapis.com/compute/v1/projects/debian-cloud/global/images/family/debian-12
    kind: compute#attachedDisk
    mode: READ_WRITE
    type: PERSISTENT
  labels:
    team: data
    year: '2026'
  machineType: n2-standard-2
  metadata:
    fingerprint: 3gHQZVrXwl0=
    items:
    - key: enable-oslogin
      value: 'TRUE'
    - key: mode
      value: '0755'
    - key: startup-script
      value: |
        #!/bin/sh
        echo ${HOME} café
    kind: compute#metadata
  networkInterfaces:
  - accessConfigs:
    - kind: compute#accessConfig
      name: external-nat
      networkTier: PREMIUM
      type: ONE_TO_ONE_NAT
    kind: compute#networkInterface
    name: nic0
    network: https://www.googleapis.com/compute/v1/projects/demo-project/global/networks/default
    subnetwork: https://www.googleapis.com/compute/v1/projects/demo-project/regions/europe-west4/subnetworks/default
  scheduling:
    automaticRestart: false
    onHostMaintenance: TERMINATE
    preemptible: true
    provisioningModel: SPOT
  serviceAccounts:
  - email: default
    scopes:
    - https://www.googleapis.com/auth/devstorage.read_only
    - https://www.googleapis.com/auth/logging.write
    - https://www.googleapis.com/auth/monitoring.write
    - https://www.googleapis.com/auth/pubsub
    - https://www.googleapis.com/auth/service.management.readonly
    - https://www.googleapis.com/auth/servicecontrol
    - https://www.googleapis.com/auth/trace.append
  tags:
    items:
    - batch
selfLink: https://www.googleapis.com/compute/v1/projects/demo-project/global/instanceTemplates/batch
