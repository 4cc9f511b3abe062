"""What variant selection found."""

from dataclasses import dataclass, field

import pandas as pd

from lightning_radfs.results.claims import Claims
from lightning_radfs.stats.haplotypes.haplotype import Haplotype


@dataclass(frozen=True)
class Selection:
    """The outcome of `KSDeltaSelection`.

    Attributes:
        table: `selection.tsv`, a row for each endpoint (with `any` and `union` when there are
            several) and variant, best first within an endpoint. Columns: `endpoint`, `variant`,
            `selected`, `p_adjusted`, `evidence`, `p_single`, `ks_statistic`, `delta`, `chrom`,
            `pos`, `effect_allele`, `other_allele`, `odds_ratio`, `ci_low`, `ci_high`, `n_cases`,
            `n_controls`, `frequency_cases`, `frequency_controls`, and for hits `lead`,
            `specificity` (own, shared or undetermined), `shared_with`, `stability` and
            `artefact_check`. `demoted` (artefact, or weak LD with `explained_by`) says why a
            variant that passed its test is no hit. `via` names the endpoint whose test gave a
            row of `any` or `union` its `p_adjusted`.
            A time to event has its effect in `hazard_ratio`, and a measurement in `beta`.
        interactions: `interactions.tsv`. Columns: `endpoint`, `variant`, `kind` (pair, triple or
            pattern), `partners` (names joined by ";"), `p_adjusted`, `p_interaction`,
            `p_interaction_adjusted`, `interaction`, `n_cases`, `n_controls`.
        errors: Each person's reconstruction error at the top hits, without IDs. Columns:
            `endpoint`, `variant`, `case`, `error`.
        detectable: The smallest odds ratio for each allele that single-variant evidence finds
            with 80% power. Columns: `endpoint`, `frequency`, `odds_ratio`.
        method: `calibrated`, or the paper's `ks` or `combined`, whose p-values are not.
        error_rate: `fwer` or `fdr`.
        alpha: The level of that error rate, for each endpoint.
        notes: What was searched and what was adjusted for, in sentences.
        variants: The variants' names, in the file's order.
        loci: `loci.tsv`, a row for each endpoint and locus: the hits, then the nearest misses.
            Columns: `endpoint`, `chrom`, `start`, `end`, `lead`, `evidence`, `p_adjusted`,
            `selected`, `name` (the strongest variant, haplotype or gene), `neg_log10_p` (its raw
            p-value), `found_by` and `variants` (the kinds of evidence and the variants that are
            hits here, joined by ";"), then what a haplotype or a gene adds.
        kinds: Each endpoint's kind: binary, graded, continuous or time.
        outcomes: Grades, measurements and event curves at the top hits, by genotype. Columns:
            `endpoint`, `variant`, `kind`, `copies`, `people`, and the points `x` and `y`.
        gxe: `gxe.tsv`, if a modifier was named. Columns: `endpoint`, `variant`, `p_joint`,
            `p_interaction`, `p_interaction_adjusted`, and `effect_band_1` onwards.
        caveats: Why the error rate cannot be promised, and what to supply; empty if it can.
        relatives: `relatives.tsv`. Columns: `sample_1`, `sample_2`, `kinship`, `declared`.
        counts: The cases and non-cases that each endpoint's tests compared.
        endpoints: Indexed by endpoint. Columns: `measure` (what an effect is), `binary` and
            `level`, the p-value that makes a single variant a hit.
        evidence: The kinds that applied to any endpoint.
        network_evidence: Those of them that came from the network.
        adjusted: What the tests adjusted for beyond the user's covariates.
        own_covariates: Those of single endpoints, for the endpoints that have some.
        gene_tests: `gene_tests.tsv`, a row for each endpoint and set of rare variants.
        credible_sets: `credible_sets.tsv`, a row for each variant of each signal's 95% set.
        heterogeneity: `heterogeneity.tsv`, each lead's effect in each level of a covariate.
        regions: The variants round the strongest loci, with the columns of `credible_sets` and
            their `order` in the file.
        region_genes: The genes there.
        ancestry: The first two principal components, in the order of the people.
        claims: The hits as `radfs replicate` tests them; None if there are none.
        haplotypes: The haplotypes that are hits, by the names in `haplotype_name`.
    """

    table: pd.DataFrame
    interactions: pd.DataFrame
    errors: pd.DataFrame
    detectable: pd.DataFrame
    method: str
    error_rate: str
    alpha: float
    notes: list[str] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    loci: pd.DataFrame = field(default_factory=pd.DataFrame)
    kinds: dict[str, str] = field(default_factory=dict)
    outcomes: pd.DataFrame = field(default_factory=pd.DataFrame)
    gxe: pd.DataFrame = field(default_factory=pd.DataFrame)
    caveats: list[str] = field(default_factory=list)
    relatives: pd.DataFrame = field(default_factory=pd.DataFrame)
    counts: dict[str, tuple[int, int]] = field(default_factory=dict)
    endpoints: pd.DataFrame = field(default_factory=pd.DataFrame)
    evidence: list[str] = field(default_factory=list)
    network_evidence: list[str] = field(default_factory=list)
    adjusted: list[str] = field(default_factory=list)
    own_covariates: dict[str, list[str]] = field(default_factory=dict)
    gene_tests: pd.DataFrame = field(default_factory=pd.DataFrame)
    credible_sets: pd.DataFrame = field(default_factory=pd.DataFrame)
    heterogeneity: pd.DataFrame = field(default_factory=pd.DataFrame)
    regions: pd.DataFrame = field(default_factory=pd.DataFrame)
    region_genes: pd.DataFrame = field(default_factory=pd.DataFrame)
    ancestry: pd.DataFrame = field(default_factory=pd.DataFrame)
    claims: Claims | None = None
    haplotypes: dict[str, Haplotype] = field(default_factory=dict)
