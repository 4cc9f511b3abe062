"""Around the parser of `radfs fit`: shipped configs going in, short messages coming out."""

import re
from pathlib import Path

from lightning_radfs.errors import InputError
from lightning_radfs.shipped_files import shipped

_BOILERPLATE = re.compile(
    r"""Parser\ key\ "[^"]*":|Problem\ with\ given\ class_path\ '[^']*':|Errors:|Subtypes:.*
    |Does\ not\ validate\ against.*|Given\ value.*|Expected\ a\ <class\ 'NoneType'>.*
    |Expected\ a\ path\ but.*""",
    re.VERBOSE,
)


def with_shipped_configs(argv: list[str]) -> list[str]:
    """Point `configs/NAME.yaml` at the shipped file where the current folder has none."""
    words = []
    for word in argv:
        words += word.split("=", 1) if word.startswith("--config=") else [word]
    for index, flag in enumerate(words[:-1]):
        path = Path(words[index + 1])
        if flag in ("-c", "--config") and path.parent == Path("configs") and not path.exists():
            found = shipped("configs") / path.name
            if not found.is_file():
                names = ", ".join(sorted(file.name for file in found.parent.glob("*.yaml")))
                raise InputError(f"There is no {path}; the shipped configs are {names}.")
            words[index + 1] = str(found)
    return words


def cause_of(error: Exception) -> str:
    """The option and the reason, out of jsonargparse's account of every type that it tried."""
    text = str(error)
    reasons = [
        line.strip().removeprefix("- ").removesuffix("-").strip()
        for line in _BOILERPLATE.sub("", text).splitlines()
    ]
    reason = "; ".join(dict.fromkeys(filter(None, reasons))) or text
    reason = re.sub(r"<class '(?:[\w.]*\.)?(\w+)'>|typing\.", r"\1", reason)
    reason = reason.replace("Expected a int", "Expected a whole number")
    keys = dict.fromkeys(re.findall(r'Parser key "([^"]*)"', text))
    return f"--{'.'.join(keys)}: {reason}" if keys else reason
