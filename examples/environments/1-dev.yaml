# A folder is applied in the order of its names, so a bad change stops here.
extends: _base.yaml
name: shop-dev
instance:
  labels: {env: dev}
  scheduling: {provisioningModel: SPOT}
