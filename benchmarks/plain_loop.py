"""The procedure of Mapelli 2022 as one would first write it: a PyTorch loop and SciPy's KS.

It shares no code with lightning_radfs, and is the peer of the training benchmarks.
"""

import numpy as np
import torch
from scipy.stats import ks_2samp
from torch import nn


def train(dosages, classes, epochs, batch_size, penalty=1e-3):
    """One 90-50-90 denoising sparse autoencoder, as a function from dosages to errors."""
    variants = dosages.shape[1]
    encoder = nn.Sequential(nn.Linear(variants, 90), nn.ReLU(), nn.Linear(90, 50), nn.ReLU())
    decoder = nn.Sequential(nn.Linear(50, 90), nn.ReLU(), nn.Linear(90, classes * variants))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])

    def errors_and_code(people):
        code = encoder(people)
        logits = decoder(code).view(-1, classes, variants)
        return nn.functional.cross_entropy(logits, people.round().long(), reduction="none"), code

    for _ in range(epochs):
        for rows in torch.randperm(len(dosages)).split(batch_size):
            errors, code = errors_and_code(dosages[rows])
            optimizer.zero_grad()
            ((errors.sum() + penalty * code.abs().sum()) / len(rows)).backward()
            optimizer.step()
    return lambda people: errors_and_code(people)[0].detach().numpy()


def select(dosages, endpoints, learners, epochs, batch_size, delta=0.5, seed=0):
    """For each endpoint, the variants that the `ks` and the `combined` rule pick, as masks."""
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    classes = int(dosages.max(axis=None).round()) + 1
    people = torch.tensor(dosages.to_numpy(np.float32))
    shared = np.flatnonzero(endpoints.sum(axis=1) == 0)
    picked = {}
    for name, labels in endpoints.items():
        cases = np.flatnonzero(labels == 1)
        minority, majority = [], []
        for _ in range(learners):
            test, rest = np.split(random.permutation(shared), [min(len(cases), len(shared) // 2)])
            errors = train(people[rest], classes, epochs, batch_size)
            minority.append(errors(people[cases]))
            majority.append(errors(people[test]))
        minority, majority = np.concatenate(minority), np.concatenate(majority)
        ks = ks_2samp(minority, majority, method="asymp").pvalue < 0.05 / people.shape[1]
        gap = minority.mean(0) - majority.mean(0)
        picked[name] = ks, ks & (gap >= np.quantile(gap[ks], delta)) if ks.any() else ks
    return picked
