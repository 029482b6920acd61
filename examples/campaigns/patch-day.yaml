# Takes the newest image of one family through staging to production. docs/campaigns.md explains each key.
version: 1
kind: campaign
name: patch-day
image: projects/demo-project/global/images/family/base
follow: false
stages:
  - name: staging
    select:
      labels: {env: staging}
    parallel: 5
    bake: 1h
  - name: production
    select:
      labels: {env: prod}
    parallel: 5
    approval: true
    window:
      days: [Mon, Tue, Wed, Thu]
      from: "09:00"
      to: "16:00"
      timeZone: Europe/Berlin
