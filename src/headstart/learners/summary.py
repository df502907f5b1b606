"""A fitted model in a few lines, for notebooks."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from headstart.data.labels import as_text

MOST_ROWS = 20


def summarise(model: Any) -> str:
    """Return HTML on what a fitted learner reads, chooses from and borrowed."""
    policy = model.policy_
    facts = [
        ("State", ", ".join(column.name for column in policy.columns)),
        ("Actions", ", ".join(map(as_text, policy.actions_.tolist()))),
        ("Discount", model.gamma),
    ]
    if hasattr(model, "converged_"):
        facts.append(("Converged", "yes" if model.converged_ else "no"))
    tables = [_table((type(model).__name__, ""), facts)]
    if uses := getattr(model, "sources_", None):
        ranked = sorted(uses.items(), key=lambda item: -item[1].effective_rows)
        rows = [(n, u.verdict, f"{u.rows:,}", f"{u.effective_rows:,.0f}") for n, u in ranked]
        tables.append(_table(("Source", "Verdict", "Rows", "Counted as"), rows))
    if units := getattr(model, "units_", None):
        lines = [(name, f"No policy. {why}") for name, why in model.failures_.items()]
        for name, unit in units.items():
            lenders = [source for source, use in unit.sources.items() if use.effective_rows]
            lines.append((name, ", ".join(lenders)))
        tables.append(_table(("Unit", "Borrowed from"), lines))
    return "".join(tables)


def show_in_notebook(model: Any) -> dict[str, str]:
    """Return a notebook's choice of forms: the summary once fitted, and always the settings."""
    fitted = {"text/html": summarise(model)} if hasattr(model, "policy_") else {}
    return {"text/plain": repr(model), **fitted}


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        inner = (f'<{tag} style="text-align:left">{escape(str(c))}</{tag}>' for c in cells)
        return f"<tr>{''.join(inner)}</tr>"

    more = [[f"and {len(rows) - MOST_ROWS:,} more"]] * (len(rows) > MOST_ROWS)
    body = "".join(line("td", row) for row in [*rows[:MOST_ROWS], *more])
    # The classes keep notebooks from reading a name with $ in it as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{line("th", header)}{body}</table>'
