# A plain scan: each variant's additive test, with no network and no search for interactions.
config_version: 1
trainer:
  max_epochs: 0
anomaly:
  enabled: false
selection:
  evidence: [single]
risk:
  enabled: false
