"""A fitted model in a few lines, for notebooks."""

from typing import Any

from headstart.data.labels import as_text

# The classes keep notebooks from reading a name with $ in it as a formula.
_TABLES = """\
{% for header, rows in tables %}<table class="tex2jax_ignore mathjax_ignore">
<tr>{% for cell in header %}<th style="text-align:left">{{ cell }}</th>{% endfor %}</tr>
{% for row in rows[:most] %}
<tr>{% for cell in row %}<td style="text-align:left">{{ cell }}</td>{% endfor %}</tr>
{% endfor %}
{% if rows[most:] %}<tr><td>and {{ rows[most:] | length }} more</td></tr>{% endif %}
</table>{% endfor %}"""
MOST_ROWS = 20


def summarise(model: Any) -> str:
    """Return HTML on what a fitted learner reads, chooses from and borrowed."""
    from jinja2 import Template

    policy = model.policy_
    facts = [
        ("State", ", ".join(column.name for column in policy.columns)),
        ("Actions", ", ".join(map(as_text, policy.actions_.tolist()))),
        ("Discount", model.gamma),
    ]
    if hasattr(model, "converged_"):
        facts.append(("Converged", "yes" if model.converged_ else "no"))
    tables: list[tuple[Any, Any]] = [((type(model).__name__, ""), facts)]
    if uses := getattr(model, "sources_", None):
        ranked = sorted(uses.items(), key=lambda item: -item[1].effective_rows)
        rows = [(n, u.verdict, f"{u.rows:,}", f"{u.effective_rows:,.0f}") for n, u in ranked]
        tables.append((("Source", "Verdict", "Rows", "Counted as"), rows))
    if units := getattr(model, "units_", None):
        lines = [(name, f"No policy. {why}") for name, why in model.failures_.items()]
        for name, unit in units.items():
            lenders = [source for source, use in unit.sources.items() if use.effective_rows]
            lines.append((name, ", ".join(lenders)))
        tables.append((("Unit", "Borrowed from"), lines))
    return str(Template(_TABLES, autoescape=True).render(tables=tables, most=MOST_ROWS))


def show_in_notebook(model: Any) -> dict[str, str]:
    """Return a notebook's choice of forms: the summary once fitted, and always the settings."""
    fitted = {"text/html": summarise(model)} if hasattr(model, "policy_") else {}
    return {"text/plain": repr(model), **fitted}
