# A group that opens every part of the forms, and holds fields that no step shows.
version: 1
kind: group
name: queue
project: demo-project
location: europe-west4
ignore: [image.ended]
instance:
  machineType: n2-custom-6-24576
  keyRevocationActionType: STOP
  guestAccelerators:
    - {acceleratorType: zones/europe-west4-a/acceleratorTypes/nvidia-tesla-t4, acceleratorCount: 2}
  confidentialInstanceConfig: {enableConfidentialCompute: true}
  shieldedInstanceConfig: {enableSecureBoot: true}
  reservationAffinity: {consumeReservationType: SPECIFIC_RESERVATION, key: compute.googleapis.com/reservation-name, values: [held]}
  scheduling:
    provisioningModel: STANDARD
    maxRunDuration: {seconds: 5400, nanos: 5}
    nodeAffinities:
      - {key: rack, operator: NOT_IN, values: [a, "b c"]}
  disks:
    - boot: true
      initializeParams:
        sourceImage: https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/family/debian-12
        licenses: [one]
    - deviceName: log.v1
      initializeParams: {diskType: pd-ssd, diskSizeGb: 50, labels: {a: " b "}}
    - type: SCRATCH
    - source: reference
      mode: READ_ONLY
  networkInterfaces:
    - subnetwork: projects/host/regions/europe-west4/subnetworks/shared
      queueCount: 4
      accessConfigs: [{name: outside}]
      aliasIpRanges: [{ipCidrRange: /28}]
    - network: projects/demo-project/global/networks/storage
  serviceAccounts:
    - {email: queue@demo-project.iam.gserviceaccount.com, scopes: [logging.write]}
  metadata:
    items:
      - {key: startup-script, value: "\n#!/bin/sh\r\necho </textarea>\n"}
      - {key: role, value: broker}
      - {key: user-data, value: ""}
group:
  distributionPolicy:
    zones: [{zone: zones/europe-west4-c}, {zone: europe-west4-a}]
  namedPorts: [{name: amqp, port: 5672}]
  updatePolicy: {maxSurge: {percent: 20}}
  statefulPolicy:
    preservedState:
      disks: {log.v1: {}}
      internalIPs: {nic1: {autoDelete: NEVER}}
perInstanceConfigs:
  - name: queue-0
    preservedState:
      metadata: {id: "0"}
      disks: {log.v1: {source: zones/europe-west4-a/disks/old, autoDelete: NEVER}}
      internalIPs: {nic1: {ipAddress: {address: fixed}}}
autoscaling: {maxNumReplicas: 4, scaleInControl: {timeWindowSec: 60}}
healthCheck: {httpHealthCheck: {port: 8080, requestPath: /up, host: queue}}
rollout: {steps: [2, 50%], soak: 90s}
