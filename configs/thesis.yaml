# The procedure of Mapelli 2022, as published. Its p-values are NOT calibrated: it picks variants
# in pure noise, the more so the more learners it has. Add your own --data.genotypes and
# --data.phenotypes, or --data.genotypes demo.
config_version: 1
seed_everything: 0
model:
  class_path: lightning_radfs.DenoisingSparseAE
  init_args:
    haplotypes: false
    layers: [90, 50]
    activation: relu
    warm_start: false
    learners: 10 # B, for each endpoint
    penalty: [0.001, 0.01, 0.1] # λ, by grid search
    # The paper corrupts nothing itself: its noise is that of the imputed dosages.
    masking: 0
    noise: 0
    # The paper does not state its optimiser or epochs.
    learning_rate: 0.001
    decay: false
    batch_size: 64
trainer:
  max_epochs: 50
selection:
  method: combined # or ks, without the cut at the δ quantile of Δ
  delta: 0.5
