# Extreme pseudo-sampling as in Shemirani 2021, with the defaults of the authors' package. It
# compares one case with one control, and misses whatever the latent code does not hold: use
# eps.yaml for a result. Add --data.features, and --data.labels or --data.endpoints.
config_version: 1
seed_everything: 0
model:
  class_path: lightning_radfs.VAE
  init_args:
    layers: [250, 120, 60, 30]
    likelihood: bernoulli # on min-max scaled features
    optimizer: rmsprop
    learning_rate: 0.0001
    decay: false
    batch_size: 100
data:
  class_path: lightning_radfs.ExpressionDataModule
trainer:
  max_epochs: 50
eps:
  enabled: true
  seeds: 1
  draws: 200
  variance: 0.2
  residuals: false
  latent_regression: {optimizer: adam, learning_rate: 0.0001, epochs: 500, batch_size: 100}
  final_regression: {optimizer: adam, learning_rate: 0.0001, epochs: 500, batch_size: 100}
  half_samples: 10
anomaly:
  enabled: false
selection:
  enabled: false
risk:
  enabled: false
