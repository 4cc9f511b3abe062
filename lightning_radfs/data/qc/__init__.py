"""Quality control of people and variants."""

from dataclasses import dataclass

from lightning_radfs.errors import InputError

# The kind ("person" or "variant"), ID, reason and detail.
Exclusion = tuple[str, str, str, str]


@dataclass(frozen=True)
class QC:
    """What to drop before the analysis.

    Args:
        enabled: False keeps every variant, and every person with the phenotypes needed.
        min_person_call_rate: Drop people with a smaller share of calls.
        min_variant_call_rate: Drop variants with a smaller share of calls.
        min_maf: Drop variants with a lower minor allele frequency.
        min_mac: Drop variants with fewer copies of the minor allele.
        min_hwe_p: Drop diploid variants below this exact Hardy-Weinberg p-value in controls.
        min_r2: Drop variants with a lower imputation R².
        drop_filtered: Drop variants that failed a FILTER of their VCF or .pvar.
        drop_duplicates: Keep one copy of a person who was genotyped twice.
        min_cases: Refuse an endpoint with fewer cases or non-cases.
        min_shared_controls: Refuse a study with fewer people free of every endpoint.
    """

    enabled: bool = True
    min_person_call_rate: float = 0.7
    min_variant_call_rate: float = 0.8
    min_maf: float = 0.0
    min_mac: float = 3.0
    min_hwe_p: float = 1e-10
    min_r2: float = 0.3
    drop_duplicates: bool = True
    min_cases: int = 5
    min_shared_controls: int = 10
    drop_filtered: bool = True

    def __post_init__(self) -> None:
        shares = ("min_person_call_rate", "min_variant_call_rate", "min_maf", "min_hwe_p", "min_r2")
        for name in shares:
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {getattr(self, name)}.")
