"""What the haplotype code recovers, and what it is worth beside imputation."""
