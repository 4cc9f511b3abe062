"""The `radfs` command: one module for each subcommand."""
