"""The claims of Schmidt (2019), each judged by this run."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from exposure_bias.reports.parts import differences, fairness
from exposure_bias.reports.parts.document import Document, listed
from exposure_bias.reports.parts.published import TABLE_1, paper_names
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.statistics import LEVEL, Interval, t_interval

NEAR_ZERO = math.log(2) / 2  # half a bit, in nats: half the least KL that the paper gives for OURS-B

METHOD = (
    f"A claim is a set of comparisons, each paired by seed. It is supported if every {LEVEL:.0%} interval lies on "
    "the claimed side. It is contradicted if one lies on the other side even when widened for their number "
    "(Bonferroni). Failing both, it is ruled out at this scale if one such interval leaves no room for a gain as "
    "large as the paper's. Otherwise it is not resolved. Rows are recognised by their settings and go by the "
    "paper's names here. Where a row is latent, both NLLs are importance-weighted. A KL is near zero below half a bit."
)


@dataclass(frozen=True)
class Claim:
    text: str
    gaps: dict[str, pd.Series]  # for each comparison, a value for each seed that the claim says is negative
    published: dict[str, float] = field(default_factory=dict)  # the paper's own gain in some of them
    obstacles: list[str] = field(default_factory=list)  # why some of them cannot be read

    def verdict(self) -> str:
        if self.obstacles:
            return fairness.WITHHELD
        if self._against():
            return "contradicted"
        if self.gaps and not self._open():
            return "supported"
        return "ruled out at this scale" if self._smaller() else "not resolved"

    def evidence(self) -> str:
        if self.obstacles:
            return f"{_some(self.obstacles)}."
        if len(next(iter(self.gaps.values()))) < 2:
            return "With one seed no interval exists."
        against, unsettled = self._against(), self._open()
        if against:
            return f"The reverse holds for {_some(against)}."
        if unsettled and (smaller := self._smaller()):
            return f"The largest gain still possible is less than the paper's for {_some(smaller)}."
        return f"Not settled: {_some(unsettled)}." if unsettled else f"It holds for {_some(list(self.gaps))}."

    def _against(self) -> list[str]:
        return [name for name in self.gaps if self._widened(name).sign > 0]

    def _smaller(self) -> list[str]:
        largest = {name: -self._widened(name).low for name in self.published}
        return [
            f"{name} ({largest[name]:.2f} against {gain:.2f})"
            for name, gain in self.published.items()
            if largest[name] < gain
        ]

    def _widened(self, name: str) -> Interval:
        return t_interval(self.gaps[name], 1 - (1 - LEVEL) / len(self.gaps))

    def _open(self) -> list[str]:
        return [name for name, gap in self.gaps.items() if t_interval(gap).sign >= 0]


def _some(names: list[str]) -> str:
    return "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if len(names) > 4 else "")


def _below(values: pd.DataFrame, pairs: list[tuple[str, str]]) -> dict[str, pd.Series]:
    return {f"{a} below {b}": values[a] - values[b] for a, b in pairs if a in values and b in values}


def about_nll(nll: pd.DataFrame, compare: Callable[[str, str], tuple[pd.Series, fairness.Standing]]) -> list[Claim]:
    """`nll` has a column for each of the paper's rows that the study has. `compare` subtracts two, seed by seed."""
    twins = [("VAE", "LM"), *((name, f"{name}-DET") for name in ("SS-0.99", "RAML", "OURS"))]
    claims = {
        "Latent rows beat their deterministic twins": twins,
        "OURS beats every other row": [("OURS", other) for other in nll if other != "OURS"],
        "OURS beats RAML": [("OURS", "RAML")],
        "Mild scheduled sampling helps": [("SS-0.99", "VAE"), ("SS-0.99-DET", "LM")],
        "Scheduled sampling beats word dropout": [("SS-0.99", "WDROP-0.99"), ("SS-0.90", "WDROP-0.9")],
    }
    found = []
    for text, pairs in claims.items():
        compared = {f"{a} below {b}": compare(a, b) for a, b in pairs if a in nll and b in nll}
        obstacles = [f"{name} is {standing.reason}" for name, (_, standing) in compared.items() if standing.is_withheld]
        found.append(Claim(text, {name: gap for name, (gap, _) in compared.items()}, _published(nll, pairs), obstacles))
    return found


def _published(nll: pd.DataFrame, pairs: list[tuple[str, str]]) -> dict[str, float]:
    known = [(a, b) for a, b in pairs if {a, b} <= set(nll) & set(TABLE_1)]
    return {f"{a} below {b}": TABLE_1[b].test_nll - TABLE_1[a].test_nll for a, b in known}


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


def add_verdicts(document: Document, runs: Runs, results: pd.DataFrame, sweep: pd.DataFrame | None) -> None:
    """Only the claims that this study has the rows for. `sweep` is the table of Figure 4."""
    rows = runs.rows
    names: dict[str, str] = {}
    for key, name in paper_names(rows).items():
        if name not in names.values():
            names[key] = name

    def table(measure: str, latent_only: bool = False) -> pd.DataFrame:
        keys = [row.key for row in rows if row.key in names and (row.latent or not latent_only)]
        return results.pivot(index="seed", columns="row", values=measure)[keys].rename(columns=names)

    def compare(first: str, second: str) -> tuple[pd.Series, fairness.Standing]:
        row, other = (next(row for row in rows if names.get(row.key) == name) for name in (first, second))
        nll = table(differences.deciding_measure(row, other))
        return nll[first] - nll[second], fairness.standing(runs, row, other)

    kl_by_alpha = pd.DataFrame() if sweep is None else sweep.pivot(index="seed", columns="alpha", values="kl")
    claims = about_nll(table("test_nll"), compare)
    claims += about_training(table("gold_share"), table("kl", latent_only=True), kl_by_alpha)
    lines = [[claim.text, claim.verdict(), claim.evidence()] for claim in claims if claim.gaps]
    if lines:
        document.heading("The paper's claims")
        document.table(
            "comparisons_claims",
            f"The claims of Schmidt (2019), judged by this study. {METHOD}",
            ["Claim", "Verdict", "Evidence"],
            lines,
            words=3,
        )
        document.text(METHOD)
        counts = Counter(line[1] for line in lines)
        verdicts = listed(f"{count} {'is' if count == 1 else 'are'} {verdict}" for verdict, count in counts.items())
        document.findings.append(f"Of the paper's claims that these rows can test, {verdicts}.")
