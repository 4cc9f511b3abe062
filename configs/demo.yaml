# The default method on a built-in simulated cohort with three endpoints and a known answer.
config_version: 1
seed_everything: 0
data:
  class_path: lightning_radfs.GenotypeDataModule
  init_args:
    genotypes: demo
