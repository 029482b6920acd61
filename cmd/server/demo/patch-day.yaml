version: 1
kind: campaign
name: patch-day
image: projects/demo-project/global/images/family/base
stages:
  - name: staging
    select: {labels: {env: staging}}
    parallel: 5
    bake: 10s
  - name: production
    select: {labels: {env: prod}}
    parallel: 5
