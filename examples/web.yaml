# A web tier over three zones that heals and scales itself.
version: 1
kind: group
name: web
project: demo-project
location: us-central1

instance:
  machineType: e2-standard-2
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: debian-12 # a family: Drover pins its newest image
        diskType: pd-balanced
        diskSizeGb: 20
  networkInterfaces:
    - subnetwork: default
  labels:
    tier: web
  metadata:
    items:
      - key: startup-script
        value: |
          #!/bin/sh
          mkdir -p /srv/www && hostname > /srv/www/index.html
          systemd-run python3 -m http.server 80 --directory /srv/www

group:
  namedPorts:
    - {name: http, port: 80}

autoscaling:
  minNumReplicas: 3
  maxNumReplicas: 12
  cpuUtilization:
    utilizationTarget: 0.6

healthCheck:
  httpHealthCheck:
    port: 80

rollout:
  steps: [1, 25%, 100%]
  soak: 30s
