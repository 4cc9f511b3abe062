import re
from collections import defaultdict
from pathlib import Path


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for path in (Path(__file__).parents[1] / "lightning_radfs").rglob("*.py"):
        for name in re.findall(r"^\s*class (\w+)[(:]", path.read_text("utf-8"), re.MULTILINE):
            homes[name].append(path.name)
    assert "Autoencoder" in homes
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
