version: 1
kind: group
name: web
location: us-central1
instance:
  machineType: e2-standard-2
  disks:
    - boot: true
      autoDelete: true
      initializeParams:
        sourceImage: projects/debian-cloud/global/images/family/debian-13
        diskType: pd-balanced
        diskSizeGb: 20
  networkInterfaces:
    - network: default
  tags:
    items: [http-server]
  metadata:
    items:
      - key: startup-script
        value: |
          #!/bin/bash
          # A stand-in that passes the health check. Start your own service here.
          mkdir -p /srv/www && hostname > /srv/www/index.html
          systemd-run --unit www python3 -m http.server --directory /srv/www 80
group:
  namedPorts:
    - {name: http, port: 80}
autoscaling:
  minNumReplicas: 3
  maxNumReplicas: 9
  cpuUtilization:
    utilizationTarget: 0.6
healthCheck:
  type: HTTP
  httpHealthCheck:
    port: 80
    requestPath: /
