"""Where the configs and the zoo are, in an installed wheel and in a checkout."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """The shipped `configs` or `zoo` folder."""
    package = Path(__file__).parent
    installed = package / "shipped" / folder
    return installed if installed.is_dir() else package.parent / folder
