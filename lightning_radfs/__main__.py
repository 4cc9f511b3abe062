"""`python -m lightning_radfs` is the `radfs` command."""

from lightning_radfs.cli.main import main

if __name__ == "__main__":
    main()
