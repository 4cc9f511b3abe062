"""Objects that remember their arguments, so that a run from Python can write its config."""

import inspect
from dataclasses import is_dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

import yaml

CONFIG_VERSION = 1
IN_MEMORY = "(given in memory)"


class Configured:
    """Keeps the arguments of the constructor in `given`."""

    given: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        vars(made)["given"] = dict(zip(names, args, strict=False)) | kwargs  # It may be frozen.
        return made


def described(made: object, arguments: dict[str, Any]) -> dict[str, Any]:
    """An object as a config names it."""
    name = f"{type(made).__module__}.{type(made).__qualname__}"
    return {"class_path": name, "init_args": plain(arguments)}


def with_conclusions(config: str, datamodule: Any, out: Path) -> tuple[str, dict[str, str]]:
    """A config with what reading the study concluded: as options, and in words as comments.

    A config holds no IDs, so it names files in `out` for lists of people. Their text is returned.
    """
    study: Any = getattr(datamodule, "study", None)
    parts = yaml.safe_load(config) or {}
    if not getattr(study, "options", None) or "init_args" not in parts.get("data", {}):
        return config, {}
    taken = inspect.signature(type(datamodule).__init__).parameters
    given, lists = parts["data"]["init_args"].get("reading") or {}, {}
    options = plain(study.options)
    for name in ("keep", "remove"):
        if isinstance(people := given.get(name), list) and people:
            # Earlier runs' configs may name the lists that are there.
            paths = (out.absolute() / f"{name}_{number}.txt" for number in count(1))
            path = next(path for path in paths if not path.exists())
            options["reading"][name] = str(path)
            lists[path.name] = "".join(f"{person}\n" for person in people)
    parts["data"]["init_args"] |= {k: v for k, v in options.items() if k in taken}
    words = "".join(f"# {' '.join(note.split())}\n" for note in study.notes if note.isprintable())
    words += "".join(line for line in config.splitlines(True) if line.startswith("#"))
    return yaml.safe_dump(parts, sort_keys=False, allow_unicode=True) + "\n" + words, lists


def plain(value: Any) -> Any:
    """A value as YAML holds it. Data held in memory become a name that no file has."""
    if isinstance(value, Configured):
        return described(value, value.given)
    if isinstance(value, type) and issubclass(value, Configured):
        return described(value(), {})
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value) and not any(hasattr(part, "shape") for part in vars(value).values()):
        return plain(vars(value))
    if getattr(value, "shape", None) == ():
        return value.item()
    return value if isinstance(value, str | int | float | None) else IN_MEMORY
