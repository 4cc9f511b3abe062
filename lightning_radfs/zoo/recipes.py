"""How each shipped model is trained and measured, from a folder of public data."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.api import rank as ranking
from lightning_radfs.api.run import run
from lightning_radfs.api.select import select
from lightning_radfs.data.genotypes import GenotypeDataModule
from lightning_radfs.data.study import QC
from lightning_radfs.io.cohort import Cohort
from lightning_radfs.io.files import existing
from lightning_radfs.io.genotypes import read_genotypes
from lightning_radfs.io.tables import read_lines
from lightning_radfs.models.base import Autoencoder
from lightning_radfs.models.completion import complete
from lightning_radfs.models.denoising import DenoisingSparseAE
from lightning_radfs.options import plain
from lightning_radfs.simulation import demo_cohort
from lightning_radfs.zoo import measures
from lightning_radfs.zoo.checkpoints import Card
from lightning_radfs.zoo.prediction import aligned_genotypes
from lightning_radfs.zoo.pretraining import TRAINING, pretrain

TCGA_TRAINING = ("BRCA", "COAD", "HNSC", "KIRC", "LUAD", "PRAD", "STAD")
TCGA_LEFT_OUT = "LIHC"
SMALL_COHORT = 60
# Mutations are sparse, so a network learns single isolates by heart unless it is held back.
HIV_OPTIONS: dict[str, Any] = TRAINING | {"noise": 0.0, "masking": 0.9, "learning_rate": 2e-3}
HIV_OPTIONS |= {"layers": [256], "penalty": 0.5, "warm_start": False}


def chr20_dosages(model: Autoencoder, data: Path, name: str) -> np.ndarray:
    """`[people, variants]` of one of the files of the people outside the panel."""
    cohort = aligned_genotypes(model, data / "imputed_chr20" / f"{name}.vcf.gz").cohort
    return cohort.take(people=cohort.samples.argsort()).dosages().T


def chr20_imputation(model: Autoencoder, data: Path) -> pd.DataFrame:
    """The model and two programs, each given the same array and the same panel."""
    truth, typed = chr20_dosages(model, data, "truth"), data / "imputed_chr20" / "typed_ids.txt"
    on_array = np.isin(model.layout.features["name"], read_lines(existing(typed)))
    minimac, beagle = (chr20_dosages(model, data, name) for name in ("minimac4.dose", "beagle"))
    found = {
        "this model": complete(model, np.where(on_array, truth, np.nan)).dosages.cpu().numpy(),
        "Minimac 4": minimac,
        "Beagle": beagle,
        "Minimac 4, then this model": complete(model, minimac).dosages.cpu().numpy(),
        "Beagle, then this model": complete(model, beagle).dosages.cpu().numpy(),
    }
    rows = {
        name: (100 * (dosages.round() != truth).mean(), 100 * np.square(dosages - truth).mean())
        for name, dosages in found.items()
    }
    return pd.DataFrame(rows, ["wrong genotypes, %", "mean squared error x 100"]).T


def chr20_errors(model: Autoencoder, data: Path) -> pd.DataFrame:
    """Genotype errors on the people outside the panel, with made noise and gaps."""
    return measures.denoising(model, chr20_dosages(model, data, "truth"), seed=0)


def chr20_denoiser(data: Path) -> tuple[Autoencoder, Card]:
    model, card = pretrain(data / "imputed_chr20" / "reference.vcf.gz", held_out=0)
    return model, replace(
        card,
        summary="Imputes and denoises chr20:1-2 Mb in Europeans, from any subset of its SNPs.",
        data="300 Europeans of the 1000 Genomes Project (`imputed_chr20/reference.vcf.gz`)",
        credit="The 1000 Genomes Project, through Debian's shapeit4-example",
        licence="Expat, as that package",
        build="GRCh37",
        benefit="On 202 other Europeans, none of them in the panel. All SNPs are imputed from an "
        "array of 195 of them, and dosages are rounded to count the wrong genotypes:\n\n"
        f"{measures.markdown(chr20_imputation(model, data))}\n\n"
        "On the same people's true calls, with made noise and gaps:\n\n"
        + measures.markdown(chr20_errors(model, data)),
    )


def hiv_split(data: Path) -> tuple[Cohort, Cohort]:
    """The isolates that train the model, and the fifth that is left out."""
    cohort = read_genotypes(data / "hiv" / "MTPS_NRTI_mutations.csv.gz")
    left_out = np.random.default_rng(0).permutation(len(cohort.samples)) % 5 == 0
    return cohort.take(people=~left_out), cohort.take(people=left_out)


def hiv_losses(model: Autoencoder, data: Path) -> pd.DataFrame:
    """How well a laboratory with few isolates predicts the hidden mutations of others."""
    unseen = hiv_split(data)[1]
    few, others = unseen.take(people=slice(SMALL_COHORT)), unseen.dosages().T[SMALL_COHORT:]
    fine_tuning: dict[str, Any] = dict(model.hparams) | {"folds": 1}
    models = {
        "pretrained": model,
        "fine-tuned": type(model)(**fine_tuning).start_from(model),
        "from scratch": DenoisingSparseAE(**HIV_OPTIONS),
    }
    for name in ("fine-tuned", "from scratch"):
        run(models[name], GenotypeDataModule(few, qc=QC(enabled=False)), [])
    losses = {name: measures.hidden_call_loss(fit, others) for name, fit in models.items()}
    share = (few.codes.sum(axis=1) + 0.5) / (SMALL_COHORT + 1)
    losses["mutation frequencies"] = -np.log(np.where(others, share, 1 - share)).sum(axis=1).mean()
    return pd.Series(losses).to_frame("cross-entropy for an isolate, nats")


def hiv_rt(data: Path) -> tuple[Autoencoder, Card]:
    training, unseen = hiv_split(data)
    model, card = pretrain(training, model=DenoisingSparseAE(**HIV_OPTIONS), epochs=25, held_out=0)
    return model, replace(
        card,
        summary="Which HIV-1 reverse-transcriptase mutations occur together.",
        data=f"{len(training.samples):,} isolates (`hiv/MTPS_NRTI_mutations.csv.gz`), without "
        "their resistance",
        credit="The Stanford HIV Drug Resistance Database, through the R package MTPS",
        licence="GPL 2 or later, as that package",
        build="none; `X.41L` is leucine at position 41 of reverse transcriptase",
        benefit=f"Of the {len(unseen.samples)} isolates left out, {SMALL_COHORT} stand for a small "
        "study. Each model then predicts the hidden mutations of the rest; lower is better.\n\n"
        + measures.markdown(hiv_losses(model, data)),
        limits="- The isolates were sent for drug-resistance testing, so they are unlike untreated "
        "virus.\n- The data name no patients, so one patient may have isolates on both sides of "
        "the split.\n- Columns must be 0/1 and named as above.",
    )


def _tcga(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(existing(data / "tcga" / f"{name}.csv.gz"), index_col="sample")


def tcga_agreement(model: Autoencoder, data: Path, draws: int = 10) -> pd.DataFrame:
    """Genes that the top 100 of 30 samples share with those of their whole left-out cohort."""

    def top(table: pd.DataFrame, pretrained: Autoencoder | None = None) -> set[str]:
        genes, labels = table.drop(columns=["patient", "tumour"]), table["tumour"]
        ranked = ranking.rank(genes, labels, group=table["patient"], pretrained=pretrained).table
        return set(ranked.nsmallest(100, "rank")["feature"])

    whole, shared = _tcga(data, TCGA_LEFT_OUT), []
    reference = top(whole)
    for seed in range(draws):
        patients = np.random.default_rng(seed).choice(whole["patient"].unique(), 15, replace=False)
        few = whole[whole["patient"].isin(patients)]
        shared.append([len(reference & top(few, start)) for start in (model, None)])
    counts = pd.DataFrame(shared, columns=["pretrained", "from scratch"])
    return counts.agg(["mean", "min", "max"]).T


def tcga_vae(data: Path) -> tuple[Autoencoder, Card]:
    cohorts = [_tcga(data, name).drop(columns=["patient", "tumour"]) for name in TCGA_TRAINING]
    model = ranking.pretrain(cohorts)
    return model, Card(
        summary="Gene co-expression in seven cancers, for ranking genes in a small cohort.",
        data=f"{sum(map(len, cohorts)):,} tumour and normal samples of TCGA "
        f"{', '.join(TCGA_TRAINING)} (`tcga/`), without their labels",
        credit="The TCGA Research Network, through Haocan223/MetaGSCA",
        licence="GPL 2 or later, as that repository",
        build="none; features are gene symbols",
        training={"model": plain(dict(model.hparams)), "epochs": ranking.EPOCHS, "seed": 0},
        benefit=f"{TCGA_LEFT_OUT} was left out. Tumour is ranked against normal in 15 of its "
        "patients (30 samples), ten times. The table counts the top 100 genes that the whole "
        "cohort's top 100 also holds.\n\n" + measures.markdown(tcga_agreement(model, data), 1),
        limits="- It expects bulk RNA-seq on a log scale, and at least half of its genes.\n"
        "- Fine-tuning moves it to a new cohort's level and unit. Frozen, and in `radfs predict`, "
        "it reads values in the units of TCGA BRCA.",
    )


def demo(data: Path) -> tuple[Autoencoder, Card]:
    model, cohort = DenoisingSparseAE(), demo_cohort()
    table = select("demo", model=model).table
    chosen = set(table.loc[table["selected"] & (table["endpoint"] == "union"), "variant"])
    planted = {variant for pattern in cohort.informative.values() for variant in pattern}
    epochs = model.trainer.current_epoch
    return model, Card(
        summary="The cross-fitted ensemble of the built-in demo, to try the zoo without any data.",
        data="the demo's simulated cohort",
        credit="The simulation design of Mapelli (2022)",
        licence="as lightning_radfs",
        build="none; the variants are simulated",
        training={"model": plain(dict(model.hparams)), "epochs": epochs, "seed": 0},
        benefit="`radfs fit --config configs/demo.yaml --pretrained demo --frozen` gives the "
        f"demo's result with no training. It selects {len(chosen & planted)} of the "
        f"{len(planted)} planted variants and {len(chosen - planted)} others.",
        limits="It knows only the simulated variants, so it is of no use to a real study.",
    )


RECIPES: dict[str, Callable[[Path], tuple[Autoencoder, Card]]] = {
    "1kg-chr20-denoiser": chr20_denoiser,
    "tcga-vae": tcga_vae,
    "hiv-rt": hiv_rt,
    "demo": demo,
}
