version: 1
kind: template
name: hpc-node
location: us-central1
instance:
  machineType: c2-standard-60
  advancedMachineFeatures:
    threadsPerCore: 1
  scheduling:
    onHostMaintenance: TERMINATE
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/rocky-linux-cloud/global/images/family/rocky-linux-9-optimized-gcp
        diskType: pd-ssd
        diskSizeGb: 50
  networkPerformanceConfig:
    totalEgressBandwidthTier: TIER_1
  networkInterfaces:
    - network: default
