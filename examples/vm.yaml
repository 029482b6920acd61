# One VM with an account of its own and a data disk that is snapshotted daily. It runs in office hours.
version: 1
kind: vm
name: reports
project: demo-project
location: us-central1-a

instance:
  machineType: n2-standard-2
  resourcePolicies: [reports-hours]
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: debian-12
        diskType: pd-balanced
    - deviceName: data
      source: reports-data
  networkInterfaces:
    - subnetwork: default

serviceAccount:
  accountId: reports-vm

disks:
  - name: reports-data
    type: pd-balanced
    sizeGb: 100
    resourcePolicies: [reports-daily]

resourcePolicies:
  - name: reports-daily
    snapshotSchedulePolicy:
      schedule:
        dailySchedule: {daysInCycle: 1, startTime: "04:00"}
      retentionPolicy:
        maxRetentionDays: 14
  - name: reports-hours
    instanceSchedulePolicy:
      timeZone: America/Chicago
      vmStartSchedule: {schedule: 0 7 * * 1-5}
      vmStopSchedule: {schedule: 0 19 * * 1-5}
