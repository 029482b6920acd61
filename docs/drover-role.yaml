# Delete the features that you do not use. The first alone is enough for watching.
title: Drover
description: What the Drover server needs of a project
stage: GA
includedPermissions:
  # Watching. The live view, diagnosis, adoption and drift.
  - compute.projects.get
  - compute.instanceGroupManagers.get
  - compute.instanceGroupManagers.list
  - compute.instanceGroups.get
  - compute.instanceGroups.list
  - compute.instanceTemplates.get
  - compute.instanceTemplates.list
  - compute.instances.get
  - compute.instances.list
  - compute.instances.getSerialPortOutput
  - compute.instances.getIamPolicy
  - compute.disks.get
  - compute.resourcePolicies.get
  - compute.addresses.get
  - compute.addresses.list
  - compute.snapshots.get
  - compute.snapshots.list
  - compute.autoscalers.get
  - compute.autoscalers.list
  - compute.healthChecks.get
  - compute.regionHealthChecks.get
  - compute.backendServices.get
  - compute.backendServices.list
  - compute.regionBackendServices.get
  - compute.regionBackendServices.list
  - compute.targetPools.get
  - compute.firewalls.list
  - compute.machineTypes.list
  - compute.zones.list
  - compute.globalOperations.list
  - compute.zoneOperations.list
  - container.clusters.get
  - container.clusters.list
  - container.operations.list
  # Checking. The wizard's choices, the checks that need the cloud, and the list of images.
  - compute.regions.get
  - compute.acceleratorTypes.list
  - compute.diskTypes.list
  - compute.disks.list
  - compute.images.get
  - compute.images.getFromFamily
  - compute.images.list
  - compute.networks.list
  - compute.reservations.get
  - compute.reservations.list
  - compute.subnetworks.get
  - compute.subnetworks.list
  # Capacity advice. The wizard's word on how likely Spot VMs are to be had.
  - compute.advice.capacity
  # Groups and templates. Creating, rolling out, resizing and destroying.
  - compute.instanceTemplates.create
  - compute.instanceTemplates.delete
  - compute.instanceTemplates.useReadOnly
  - compute.instanceGroupManagers.create
  - compute.instanceGroupManagers.update
  - compute.instanceGroupManagers.delete
  - compute.instanceGroupManagers.use
  - compute.instanceGroups.update
  - compute.instanceGroups.delete
  - compute.autoscalers.create
  - compute.autoscalers.update
  - compute.autoscalers.delete
  - compute.healthChecks.create
  - compute.healthChecks.update
  - compute.healthChecks.delete
  - compute.healthChecks.use
  - compute.healthChecks.useReadOnly
  - compute.regionHealthChecks.create
  - compute.regionHealthChecks.update
  - compute.regionHealthChecks.delete
  - compute.regionHealthChecks.use
  - compute.regionHealthChecks.useReadOnly
  - compute.globalOperations.get
  - compute.regionOperations.get
  - compute.zoneOperations.get
  - compute.instances.create
  - compute.instances.setLabels
  - compute.instances.setMetadata
  - compute.instances.setServiceAccount
  - compute.instances.setTags
  - compute.disks.create
  - compute.disks.setLabels
  - compute.disks.use
  - compute.disks.useReadOnly
  - compute.images.useReadOnly
  - compute.networks.use
  - compute.networks.useExternalIp
  - compute.subnetworks.use
  - compute.subnetworks.useExternalIp
  - iam.serviceAccounts.actAs
  # Load balancers. Joining and leaving backend services, and replacing a group that is in one.
  - compute.backendServices.update
  - compute.regionBackendServices.update
  - compute.instanceGroups.use
  # Metric gates. Gates that query Cloud Monitoring.
  - monitoring.timeSeries.list
  # Single VMs and disks. Plans of kind vm, any plan's own disks and schedules, and changes to stateful disks.
  - compute.instances.delete
  - compute.instances.start
  - compute.instances.stop
  - compute.instances.update
  - compute.instances.use
  - compute.instances.setIamPolicy
  - compute.instances.attachDisk
  - compute.instances.detachDisk
  - compute.instances.setDiskAutoDelete
  - compute.instances.setDeletionProtection
  - compute.instances.setScheduling
  - compute.instances.setMachineType
  - compute.instances.setMinCpuPlatform
  - compute.instances.setMachineResources
  - compute.instances.updateDisplayDevice
  - compute.instances.updateShieldedInstanceConfig
  - compute.instances.addAccessConfig
  - compute.instances.deleteAccessConfig
  - compute.instances.updateNetworkInterface
  - compute.instances.addResourcePolicies
  - compute.instances.removeResourcePolicies
  - compute.disks.delete
  - compute.disks.resize
  - compute.disks.update
  - compute.disks.addResourcePolicies
  - compute.disks.removeResourcePolicies
  - compute.instanceGroups.create
  - compute.resourcePolicies.create
  - compute.resourcePolicies.update
  - compute.resourcePolicies.delete
  - compute.resourcePolicies.use
  - compute.addresses.use
  - compute.addresses.useInternal
  - compute.snapshots.useReadOnly
  # Stateful members. Snapshots, and deleting the snapshots and addresses that are kept.
  - compute.disks.createSnapshot
  - compute.snapshots.create
  - compute.snapshots.delete
  - compute.snapshots.setLabels
  - compute.addresses.delete
  - compute.addresses.deleteInternal
  # Service accounts. Plans that make an account of their own.
  - iam.serviceAccounts.create
  - iam.serviceAccounts.get
  - iam.serviceAccounts.update
  - iam.serviceAccounts.delete
  # Node pools. Plans of kind nodepool.
  - container.clusters.update
  - container.operations.get
  # Project roles. Plans that grant roles to their own account.
  # These would let Drover grant anyone anything. Give them apart, under a condition: see docs/access.md.
  # - resourcemanager.projects.getIamPolicy
  # - resourcemanager.projects.setIamPolicy
