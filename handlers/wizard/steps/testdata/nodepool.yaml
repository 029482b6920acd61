# A node pool with every part of its forms open.
version: 1
kind: nodepool
name: builds
project: demo-project
location: us-central1
cluster: demo-regional
nodePool:
  locations: [us-central1-c, us-central1-a]
  autoscaling: {enabled: true, maxNodeCount: 3}
  management: {autoRepair: true}
  config:
    machineType: n1-standard-4
    accelerators: [{acceleratorType: nvidia-tesla-t4, acceleratorCount: 1}]
    shieldedInstanceConfig: {enableSecureBoot: true}
    serviceAccount: builds@demo-project.iam.gserviceaccount.com
    metadata: {banner: "two\nlines"}
    taints: [{key: builds, effect: NO_EXECUTE}]
    gcfsConfig: {enabled: true}
