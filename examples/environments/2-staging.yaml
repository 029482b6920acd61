extends: _base.yaml
name: shop-staging
instance:
  labels: {env: staging}
group:
  targetSize: 2
