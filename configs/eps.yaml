# Rank the features of an expression table. Add --data.features, and --data.labels or
# --data.endpoints.
config_version: 1
seed_everything: 0
model:
  class_path: lightning_radfs.VAE
data:
  class_path: lightning_radfs.ExpressionDataModule
trainer:
  max_epochs: 10
eps:
  enabled: true
anomaly:
  enabled: false
selection:
  enabled: false
risk:
  enabled: false
