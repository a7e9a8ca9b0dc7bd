"""The claims of Schmidt (2019), each judged by this run."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from exposure_bias.reports.parts.document import Document
from exposure_bias.reports.parts.published import paper_names
from exposure_bias.reports.parts.runs import ShownRow
from exposure_bias.reports.parts.statistics import LEVEL, t_interval

NEAR_ZERO = math.log(2) / 2  # half a bit, in nats: half the least KL that the paper gives for OURS-B

METHOD = (
    f"A claim is a set of comparisons, each paired by seed. It is supported if every {LEVEL:.0%} interval lies on "
    "the claimed side. It is contradicted if one lies on the other side even when widened for their number "
    "(Bonferroni). Otherwise it is not resolved. Rows are recognised by their settings and go by the paper's "
    "names here. A KL is near zero below half a bit."
)


@dataclass(frozen=True)
class Claim:
    text: str
    gaps: dict[str, pd.Series]  # for each comparison, a value for each seed that the claim says is negative

    def verdict(self) -> str:
        if self._against():
            return "contradicted"
        return "supported" if self.gaps and not self._open() else "not resolved"

    def evidence(self) -> str:
        if len(next(iter(self.gaps.values()))) < 2:
            return "With one seed no interval exists."
        against, unsettled = self._against(), self._open()
        if against:
            return f"The reverse holds for {_some(against)}."
        return f"Not settled: {_some(unsettled)}." if unsettled else f"It holds for {_some(list(self.gaps))}."

    def _against(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if t_interval(gap, 1 - (1 - LEVEL) / len(self.gaps)).sign > 0]

    def _open(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if t_interval(gap).sign >= 0]


def _some(names: list[str]) -> str:
    return "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if len(names) > 4 else "")


def _below(values: pd.DataFrame, pairs: list[tuple[str, str]]) -> dict[str, pd.Series]:
    return {f"{a} below {b}": values[a] - values[b] for a, b in pairs if a in values and b in values}


def about_nll(nll: pd.DataFrame) -> list[Claim]:
    """`nll` has a line for each seed and a column for each row, under the paper's name if it has one."""
    twins = [("VAE", "LM"), *((name, f"{name}-DET") for name in ("SS-0.99", "RAML", "OURS"))]
    claims = {
        "Latent rows beat their deterministic twins": twins,
        "OURS beats every other row": [("OURS", other) for other in nll if other != "OURS"],
        "OURS beats RAML": [("OURS", "RAML")],
        "Mild scheduled sampling helps": [("SS-0.99", "VAE"), ("SS-0.99-DET", "LM")],
        "Scheduled sampling beats word dropout": [("SS-0.99", "WDROP-0.99"), ("SS-0.90", "WDROP-0.9")],
    }
    return [Claim(text, _below(nll, pairs)) for text, pairs in claims.items()]


def about_training(gold_share: pd.DataFrame, kl: pd.DataFrame, kl_by_alpha: pd.DataFrame) -> list[Claim]:
    """`kl` has the latent rows only, and `kl_by_alpha` a column for each alpha of Figure 4."""
    best_of_each_method = [("OURS", other) for other in ("VAE", "RAML", "SS-0.99", "WDROP-0.99")]
    collapsed = {f"{name} near zero": kl[name] - NEAR_ZERO for name in kl if name != "OURS-B"}
    exception = {"OURS-B above that": NEAR_ZERO - kl["OURS-B"]} if "OURS-B" in kl else {}
    slope = {}
    if len(kl_by_alpha.columns) > 1:
        slopes = np.polyfit(np.log(kl_by_alpha.columns.to_numpy(float)), kl_by_alpha.to_numpy().T, 1)[0]
        slope = {"a positive slope against log alpha": pd.Series(-slopes)}
    return [
        Claim("OURS relies least on gold words", _below(gold_share, best_of_each_method)),
        Claim("KL stays near zero, except for OURS-B", collapsed | exception if exception else {}),
        Claim("KL grows with alpha", slope),
    ]


def add_verdicts(document: Document, rows: list[ShownRow], results: pd.DataFrame, sweep: pd.DataFrame | None) -> None:
    """Only the claims that this study has the rows for. `sweep` is the table of Figure 4."""
    papers = paper_names(rows)
    names: dict[str, str] = {}
    for row in rows:
        name = papers.get(row.key)
        names[row.key] = name if name and name not in names.values() else f'"{row.label}"'

    def table(measure: str, latent_only: bool = False) -> pd.DataFrame:
        keys = [row.key for row in rows if row.latent or not latent_only]
        return results.pivot(index="seed", columns="row", values=measure)[keys].rename(columns=names)

    kl_by_alpha = pd.DataFrame() if sweep is None else sweep.pivot(index="seed", columns="alpha", values="kl")
    pairs = zip(about_nll(table("test_nll")), about_nll(table("importance_nll")), strict=True)
    others = about_training(table("gold_share"), table("kl", latent_only=True), kl_by_alpha)
    lines = [[claim.text, claim.verdict(), claim.evidence(), twin.verdict()] for claim, twin in pairs if claim.gaps]
    lines += [[claim.text, claim.verdict(), claim.evidence(), ""] for claim in others if claim.gaps]
    if lines:
        document.heading("The paper's claims")
        document.table(["Claim", "Verdict", "Evidence", "Verdict by importance weighting"], lines, words=4)
        document.text(METHOD)
