"""The fit-end stages. Each adds its part to `pl_module.results`."""
