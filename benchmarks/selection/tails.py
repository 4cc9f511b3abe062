"""How often a null variant's score passes each one-sided level, as a multiple of that level."""

from argparse import ArgumentParser
from itertools import product

import numpy as np
import torch
from scipy.special import ndtri

from lightning_radfs.data.endpoints import Continuous, Endpoint, Graded, TimeToEvent

PEOPLE, VARIANTS, LEVELS = 150, 50_000, (1e-3, 1e-5)


def grades(rng, dose: np.ndarray) -> Endpoint:
    """Nine people in ten are at grade 0."""
    latent = dose + rng.logistic(size=len(dose))
    return Graded.of(np.digitize(latent, np.quantile(latent, [0.9, 0.96, 0.99])).astype(float))


def skewed(rng, dose: np.ndarray) -> Endpoint:
    """Half are zero, and the rest have a heavy tail whose spread grows with the dose."""
    return Continuous.of(np.maximum(rng.standard_t(2, len(dose)) * np.exp(dose / 2), 0))


def events(rng, dose: np.ndarray) -> Endpoint:
    """Fifteen events, and a follow-up that depends on the dose."""
    onset, end = rng.exponential(np.exp([-dose, dose / 2]))
    end *= np.quantile(onset / end, 0.1)
    return TimeToEvent.of(np.c_[np.minimum(onset, end), onset <= end])


def uncensored(rng, dose: np.ndarray) -> Endpoint:
    return TimeToEvent.of(np.c_[rng.exponential(np.exp(-dose)), np.ones(len(dose))])


def passes(rng, make, frequency: float, design: str) -> np.ndarray:
    """`[tails, levels]` counts for one phenotype. Only the plain score's far tails are tested."""
    dose = rng.standard_normal(PEOPLE)
    strata = torch.arange(PEOPLE) // 5 if design == "sets of five" else None
    null = make(rng, dose).null_model(torch.tensor(dose)[:, None], strata)
    chance = frequency * (np.where(dose > 0, 1.8, 0.2) if design == "follows the dose" else 1)
    draws = torch.from_numpy(rng.random((VARIANTS, PEOPLE), np.float32))
    limits = torch.tensor(np.array([1 - (1 - chance) ** 2, chance**2])).float()
    rows = (draws < limits[0]).float() + (draws < limits[1])
    plain = rows @ null.residual.float() / rows.sum(1).clamp(min=1).sqrt()
    z = null.z(rows[torch.cat([plain.topk(300).indices, (-plain).topk(300).indices])]).numpy()
    return np.array([[(side * z > -ndtri(level)).sum() for level in LEVELS] for side in (1, -1)])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--phenotypes", type=int, default=40, help="each meets 50,000 variants")
    count, rng = parser.parse_args().phenotypes, np.random.default_rng(0)
    print("outcome, frequency, design: harmful and protective at", *LEVELS)
    designs = "independent", "follows the dose", "sets of five"
    for make, frequency, design in product(
        (grades, skewed, events, uncensored), (0.02, 0.3), designs
    ):
        seen = sum(passes(rng, make, frequency, design) for _ in range(count))
        ratios = seen / (count * VARIANTS * np.array(LEVELS))
        print(f"{make.__name__}, {frequency}, {design}:", *ratios.T.ravel().round(2), flush=True)


if __name__ == "__main__":
    main()
