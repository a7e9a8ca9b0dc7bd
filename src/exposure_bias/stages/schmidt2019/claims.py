"""The claims of Schmidt (2019), each judged by this run."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from exposure_bias.reports.render.document import Document, listed
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging, rule
from exposure_bias.reports.verdicts.rule import Evidence
from exposure_bias.reports.verdicts.scores import ItemScores, evidence
from exposure_bias.stages.likelihood.scores import deciding_measure
from exposure_bias.stages.schmidt2019.published import TABLE_1, paper_names

NEAR_ZERO = math.log(2) / 2  # half a bit, in nats: half the least KL that the paper gives for OURS-B
LEAST_SHARE = 0.01  # a smaller difference in gold share does not matter

METHOD = (
    "A claim is a set of comparisons, whose intervals are corrected together. It is supported if every one lies on the "
    "claimed side and is large enough to matter, and contradicted if one does so on the other side. Failing both, it "
    "is ruled out at this scale if an interval leaves no room for a gain as large as the paper's. What matters is "
    "`evaluation.effect` for the NLL, half a bit for the KL, and 0.01 for the gold share. Rows are recognised by "
    "their settings and go by the paper's names here. Where a row is latent, both NLLs are importance-weighted."
)


@dataclass(frozen=True)
class Claim:
    text: str
    gaps: dict[str, Evidence]  # about differences that the claim says are negative
    effect: float | None  # the least one that matters
    published: dict[str, float] = field(default_factory=dict)  # the paper's own gain in some of them
    obstacles: list[str] = field(default_factory=list)  # why some of them cannot be read

    def verdict(self) -> tuple[str, str]:
        """With its evidence."""
        if self.obstacles:
            return judging.WITHHELD, f"{_some(self.obstacles)}."
        if any(gap.seeds < 2 for gap in self.gaps.values()):
            return "not resolved", "One seed says nothing about a method."
        if against := self._reading("worse"):
            return "contradicted", f"The reverse holds for {_some(against)}."
        if len(holding := self._reading("better")) == len(self.gaps):
            return "supported", f"It holds for {_some(holding)}."
        largest = {name: -self._intervals[name].low for name in self.published}
        smaller = [
            f"{n} ({largest[n]:.2f} against {gain:.2f})" for n, gain in self.published.items() if largest[n] < gain
        ]
        if smaller:
            return (
                "ruled out at this scale",
                f"The largest gain still possible is below the paper's for {_some(smaller)}.",
            )
        if small := self._reading(rule.AS_GOOD):
            return "too small to matter", f"The difference is within {self.effect:.2f} for {_some(small)}."
        return "not resolved", f"Not settled: {_some(self._reading(rule.UNCLEAR))}."

    @cached_property
    def _intervals(self) -> dict[str, rule.Interval]:
        return dict(zip(self.gaps, rule.intervals(list(self.gaps.values())), strict=True))

    def _reading(self, reading: str) -> list[str]:
        return [name for name, found in self._intervals.items() if found.reading("lower", self.effect) == reading]


def _some(names: list[str]) -> str:
    return "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if len(names) > 4 else "")


def about_nll(
    names: Collection[str], compare: Callable[[str, str], tuple[Evidence, judging.Caveat]], effect: float | None
) -> list[Claim]:
    """`names` are those of the paper's rows that the study has. `compare` subtracts the second from the first."""
    deterministic = [("VAE", "LM"), *((name, f"{name}-DET") for name in ("SS-0.99", "RAML", "OURS"))]
    claims = {
        "Latent rows beat their deterministic twins": deterministic,
        "OURS beats every other row": [("OURS", other) for other in names if other != "OURS"],
        "OURS beats RAML": [("OURS", "RAML")],
        "Mild scheduled sampling helps": [("SS-0.99", "VAE"), ("SS-0.99-DET", "LM")],
        "Scheduled sampling beats word dropout": [("SS-0.99", "WDROP-0.99"), ("SS-0.90", "WDROP-0.9")],
    }
    found = []
    for text, pairs in claims.items():
        known = {f"{a} below {b}": (a, b) for a, b in pairs if a in names and b in names}
        compared = {name: compare(*pair) for name, pair in known.items()}
        obstacles = [
            f"{name}: {caveat.obstacle}" for name, (_, caveat) in compared.items() if caveat.withholds("better")
        ]
        gains = {n: TABLE_1[b].test_nll - TABLE_1[a].test_nll for n, (a, b) in known.items() if {a, b} <= set(TABLE_1)}
        found.append(Claim(text, {name: gap for name, (gap, _) in compared.items()}, effect, gains, obstacles))
    return found


def about_training(gold_share: pd.DataFrame, kl: pd.DataFrame, kl_by_alpha: pd.DataFrame) -> list[Claim]:
    """`kl` has the latent rows only, and `kl_by_alpha` a column for each alpha of Figure 4, in rising order."""
    others = [name for name in ("VAE", "RAML", "SS-0.99", "WDROP-0.99") if {name, "OURS"} <= set(gold_share)]
    shares = {f"OURS below {name}": Evidence.of(gold_share["OURS"] - gold_share[name]) for name in others}
    collapsed, growth = {}, {}
    if "OURS-B" in kl:
        collapsed = {f"{name} near zero": Evidence.of(kl[name] - NEAR_ZERO) for name in kl if name != "OURS-B"}
        collapsed["OURS-B above that"] = Evidence.of(NEAR_ZERO - kl["OURS-B"])
    if len(kl_by_alpha.columns) > 1:
        growth = {"the least alpha below the largest": Evidence.of(kl_by_alpha.iloc[:, 0] - kl_by_alpha.iloc[:, -1])}
    return [
        Claim("OURS relies least on gold words", shares, LEAST_SHARE),
        Claim("KL stays near zero, except for OURS-B", collapsed, None),  # its size is in the threshold
        Claim("KL grows with alpha", growth, NEAR_ZERO),
    ]


def add_verdicts(document: Document, runs: Runs, results: pd.DataFrame, nlls: list[ItemScores]) -> None:
    """Only the claims that this study has the rows for."""
    rows = runs.rows
    names: dict[str, str] = {}
    for key, name in paper_names(rows).items():
        if name not in names.values():
            names[key] = name

    def table(measure: str, latent_only: bool = False) -> pd.DataFrame:
        keys = [row.key for row in rows if row.key in names and (row.latent or not latent_only)]
        return results.pivot(index="seed", columns="row", values=measure)[keys].rename(columns=names)

    def compare(first: str, second: str) -> tuple[Evidence, judging.Caveat]:
        row, other = (next(row for row in rows if names.get(row.key) == name) for name in (first, second))
        measure = deciding_measure(runs, row.key, other.key)
        ours, theirs = (
            [each for each in nlls if (each.row, each.measure.name) == (one.key, measure)] for one in (row, other)
        )
        return evidence(ours, theirs), fairness.caveat(runs, row, other)

    kl_by_alpha = pd.DataFrame()
    if folder := runs.folders.get("figure4"):
        kl_by_alpha = pd.read_csv(folder / "figure4.csv").pivot(index="seed", columns="alpha", values="kl")
    claims = about_nll(list(names.values()), compare, runs.listing.measures["nll"].effect)
    claims += about_training(table("gold_share"), table("kl", latent_only=True), kl_by_alpha)
    if lines := [[claim.text, *claim.verdict()] for claim in claims if claim.gaps]:
        document.heading("The paper's claims")
        caption = "The claims of Schmidt (2019), judged by this study. A claim's 95% intervals are corrected together."
        document.table("comparisons_claims", caption, ["Claim", "Verdict", "Evidence"], lines, words=3)
        document.text(METHOD)
        counts = Counter(line[1] for line in lines)
        verdicts = listed(f"{count} {'is' if count == 1 else 'are'} {verdict}" for verdict, count in counts.items())
        document.findings.append(f"Of the paper's claims that these rows can test, {verdicts}.")
