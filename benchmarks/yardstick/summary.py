"""The yardstick's tables."""

import polars as pl

from benchmarks.suite.summary import print_table
from benchmarks.yardstick import results
from benchmarks.yardstick.families import DEVELOPMENT
from benchmarks.yardstick.logs import KINDS, TARGET_ROWS

CELL = ["family", "kind", "rows", "seed"]
UNIT = ["family", "seed"]
RIVALS = [
    "release-alone",
    "release-pool",
    "release-auto",
    "d3rlpy-bcq",
    "d3rlpy-cql",
    "current-default",
]
SCORE, CONTROLLER = pl.col("score"), pl.col("controller")


def show(labels, cells):
    """Print the labels' standing beside the rivals', on the cells (family, kind, rows, seed)."""
    methods = list(dict.fromkeys([*RIVALS, *labels]))
    scores = _scores(methods).join(pl.DataFrame(cells, CELL, orient="row"), on=CELL)
    developed = pl.col("family").is_in(list(DEVELOPMENT))
    scores = scores.sort(pl.col("method").cast(pl.Enum(methods)), *CELL)
    groups = {"Development": scores.filter(developed), "Set-aside": scores.filter(~developed)}
    groups = {title: part for title, part in groups.items() if len(part)}
    with pl.Config(fmt_str_lengths=200):
        for title, part in groups.items():
            print(f"\n# {title} families")
            _show_families(part)
            _show_figures(part)
        if len(groups) > 1:
            print("\n# All families")
            _show_figures(scores)


def _scores(methods):
    """Return every stored result on the scale, whose top is the best of those kept or shown."""
    returns = pl.DataFrame(
        [
            (label, *cell.split("/"), *result)
            for label in {*methods, *results.kept(), *results.ANCHORS}
            for cell, result in results.read(label).items()
        ],
        {"method": str} | dict.fromkeys(CELL, str) | {"value": float, "seconds": float},
        orient="row",
    ).cast({"rows": int, "seed": int})
    value = pl.col("value")
    worst, rule = (
        value.filter(pl.col("method") == label).first().over(UNIT)
        for label in ("random", "controller")
    )
    span = value.max().over(UNIT) - worst
    return returns.with_columns(
        score=(value - worst) / span,
        controller=pl.when(pl.col("kind") == "random").then(0).otherwise((rule - worst) / span),
    ).filter(pl.col("method").is_in(methods))


def _show_families(scores):
    for (rows, kind), part in sorted(scores.partition_by("rows", "kind", as_dict=True).items()):
        print(f"\nScores on {kind} logs, with {rows} target rows:")
        print_table(_by_family(part))


def _show_figures(scores):
    if len(usual := scores.filter(rows=TARGET_ROWS)):
        print(f"\nWith {TARGET_ROWS} target rows. Each comparison is on the fits that both have:")
        figures = [_figures(part, usual) for part in usual.partition_by("method")]
        names = usual["method"].unique(maintain_order=True)
        table = pl.DataFrame(figures).transpose(include_header=True, column_names=names)
        print_table(table.rename({"column": ""}))
    if len(gains := _gains_from_rows(scores)):
        print("\nGain from more target rows:")
        print_table(gains, 3)


def _by_family(scores):
    rule = scores.unique(UNIT).group_by("family").agg(CONTROLLER.mean())
    table = scores.pivot("method", index="family", values="score", aggregate_function="mean")
    table = rule.join(table, on="family").sort("family")
    return pl.concat([table, table.mean().with_columns(family=pl.lit("mean"))])


def _figures(own, everyone):
    """Return one method's headline figures, as text."""
    figures = {"fits": str(len(own)), "mean score": _text(own["score"].mean(), ".2f")}
    for kind in KINDS:
        figures[f"mean score, {kind}"] = _text(own.filter(kind=kind)["score"].mean(), ".2f")
    for kind in "noisy", "settings", "same":
        share = (SCORE - CONTROLLER).mean() / (1 - CONTROLLER).mean()
        figures[f"share of the gap closed, {kind}"] = _text(
            own.filter(kind=kind).select(share).item(), ".0%"
        )
    ruled = own.filter(pl.col("kind") != "random")
    figures["fits over 0.1 below their controller"] = _text(
        ruled.select((SCORE < CONTROLLER - 0.1).mean()).item(), ".1%"
    )
    for rival in "release-pool", "release-alone":
        leads = _paired(own, everyone, rival).group_by("family").agg(pl.mean("lead"))
        behind = leads.filter(pl.col("lead") < -0.03)["family"].sort()
        figures[f"families over 0.03 below {rival}"] = (
            ", ".join(behind) or "none" if len(leads) else ""
        )
    for rival in "release-pool", "d3rlpy-bcq", "d3rlpy-cql":
        ratio = (1 - SCORE).mean() / (1 - pl.col("score_right")).mean()
        figures[f"shortfall over {rival}'s"] = _text(
            _paired(own, everyone, rival).select(ratio).item(), ".2f"
        )
    return figures | {"median seconds to fit": _text(own["seconds"].median(), ".2f")}


def _paired(own, everyone, rival):
    pairs = own.join(everyone.filter(method=rival), on=CELL)
    return pairs.with_columns(lead=SCORE - pl.col("score_right"))


def _gains_from_rows(scores):
    """Return the paired gain at each step up in rows, and families two standard errors down."""
    fleet, gain = ["method", "family", "kind", "seed"], pl.col("gain")
    steps = scores.sort("rows").with_columns(
        fewer=pl.col("rows").shift().over(fleet), gain=SCORE.diff().over(fleet)
    )
    steps, step = steps.drop_nulls("gain"), ["method", "fewer", "rows"]
    error = gain.std() / pl.len().sqrt()
    worse = (
        steps.group_by(*step, "family")
        .agg(worse=gain.mean() < -pl.max_horizontal(2 * error, 0.03))
        .group_by(step)
        .agg(clearly_worse=pl.col("family").filter("worse").sort().str.join(", "))
    )
    overall = steps.group_by(step).agg(gain.mean(), standard_error=error)
    return overall.join(worse, on=step).sort(step)


def _text(figure, style):
    return "" if figure is None else format(figure, style)
