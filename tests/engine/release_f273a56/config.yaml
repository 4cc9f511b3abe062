# A lightning_radfs run. Repeat it with: radfs fit --config THIS_FILE
config_version: 1
seed_everything: 0
model:
  class_path: lightning_radfs.models.denoising.DenoisingSparseAE
  init_args:
    learners: null
    folds: 2
    penalty: 0.001
    learning_rate: 0.003
    decay: true
    batch_size: null
    masking: 0.9
    noise: 0.2
    window: 8
    wave_size: 2
    seed: null
    layers:
    - 3
    activation: elu
    denoising: true
    warm_start: true
data:
  class_path: lightning_radfs.data.genotypes.GenotypeDataModule
  init_args:
    genotypes: study.csv
    phenotypes: null
    endpoints:
    - y
    covariates: null
    truth: null
trainer:
  max_epochs: 4
  enable_checkpointing: true
history:
  enabled: true
anomaly:
  enabled: true
selection:
  enabled: true
eps:
  enabled: false
risk:
  enabled: true
