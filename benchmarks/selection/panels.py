"""Null conditions in which a run starts from a model whose panel holds the study's controls."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.selection.cohorts import Scenario, labels
from benchmarks.selection.haplotypes import TYPED, array, pools, unrelated
from lightning_radfs.zoo.pretraining import pretrain

PANEL, OTHERS, CONTROLS, CASES = 250, 600, 200, 120


def pretrained_on(haplotypes: np.ndarray, positions: np.ndarray, epochs: int):
    """A model of `[variants, 2 x people]`, read from a phased VCF. Variant j is named vj."""
    people = [f"p{n}" for n in range(haplotypes.shape[1] // 2)]
    rows = [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *people]]
    calls = np.array(["0|0", "0|1", "1|0", "1|1"])[2 * haplotypes[:, ::2] + haplotypes[:, 1::2]]
    for j, (position, row) in enumerate(zip(positions, calls, strict=True)):
        rows.append(["1", str(position), f"v{j}", "A", "G", ".", ".", ".", "GT", *row])
    with TemporaryDirectory() as folder:
        text = "".join("\t".join(row) + "\n" for row in rows)
        (path := Path(folder) / "panel.vcf").write_text(f"##fileformat=VCFv4.2\n{text}")
        return pretrain(path, epochs=epochs, held_out=0)[0]


def controls_in_the_panel(data, rng, frozen):
    """Every control is in the panel and no case is. The network's evidence is asked for too."""
    pool, drawn = pools(rng, 2), unrelated(rng, 2, PANEL + OTHERS)
    own = [each[pairs[:, :PANEL].T.ravel()].T for each, pairs in zip(pool, drawn, strict=True)]
    model = pretrained_on(np.vstack(own), 4000 * np.arange(1, 2 * TYPED + 1), epochs=10)

    def draw():
        controls, cases = labels(rng, PANEL, CONTROLS), labels(rng, OTHERS, CASES)
        return {"y": np.r_[np.where(controls, 0, np.nan), np.where(cases, 1, np.nan)]}

    run = {"pretrained": model, "frozen": frozen, "evidence": ["default", "ks", "anomaly"]}
    return replace(array(pool, drawn), run=run | {"epochs": 2}).labelled(draw)


CONDITIONS: dict[str, Scenario] = {
    "controls in the model's panel": partial(controls_in_the_panel, frozen=False),
    "controls in a frozen model's panel": partial(controls_in_the_panel, frozen=True),
}
