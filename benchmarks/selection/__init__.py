"""Power and error rate of variant selection, beside PLINK and MultiSURF."""
