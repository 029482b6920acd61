# A VM with disks and schedules of its own.
version: 1
kind: vm
name: ledger
project: demo-project
location: us-central1-b
vm: {deletionProtection: true}
instance:
  machineType: n2-standard-2
  resourcePolicies: [days]
  disks:
    - boot: true
      initializeParams: {sourceImage: debian-12, resourcePolicies: [weekly]}
    - {deviceName: books, source: ledger-books}
  networkInterfaces:
    - network: default
  serviceAccounts:
    - scopes: [cloud-platform]
serviceAccount: {accountId: ledger-vm}
disks:
  - {name: ledger-books, sizeGb: 200, resourcePolicies: [weekly]}
  - {name: ledger-spare, sizeGb: 10}
resourcePolicies:
  - name: weekly
    snapshotSchedulePolicy:
      schedule:
        weeklySchedule:
          dayOfWeeks: [{day: MONDAY, startTime: "01:00"}]
  - name: days
    instanceSchedulePolicy: {vmStartSchedule: {schedule: "0 6 * * *"}}
  - name: close
    groupPlacementPolicy: {collocation: COLLOCATED}
instanceGroup: {name: ledgers}
iam:
  roles/compute.osLogin: ["group:books@example.com"]
