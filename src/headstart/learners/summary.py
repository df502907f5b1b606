"""A fitted model in a few words, for notebooks, the terminal and the reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from headstart.data.labels import as_text, as_written
from headstart.learners.planning.selection import BEHAVIOUR, MODEL_FREE, PLAN, Choice
from headstart.policy.policy import Policy

ORIGINS = {
    PLAN: "The policy was planned in a model of the unit, learned from the logs.",
    MODEL_FREE: "The policy was learned straight from the rows, by model-free FQI.",
    BEHAVIOUR: "The policy copies the rule that the log follows.",
}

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


def tell_choice(choice: Choice) -> str:
    """Return where a policy comes from, and why."""
    return f"{ORIGINS[choice.winner]} {choice.reason}"


def name_actions(actions: Sequence[Any], policy: Policy) -> str:
    """Return some of a policy's actions as the log wrote them."""
    names = as_written(np.array(actions, policy.actions_.dtype), policy.preparation).tolist()
    more = f" and {len(names) - MOST_ROWS:,} more" * (len(names) > MOST_ROWS)
    return ", ".join(f'"{as_text(name)}"' for name in names[:MOST_ROWS]) + more


def tell_untried(actions: Sequence[Any], policy: Policy) -> str:
    """Return a warning of the recommended actions that only sources logged, if there are any."""
    if not actions:
        return ""
    return (
        f"The policy recommends {name_actions(actions, policy)}, which only other units have "
        f"logged. Make sure that this unit can do {'these' if actions[1:] else 'that'}."
    )


def summarise(model: Any) -> str:
    """Return HTML on what a fitted learner reads, chooses from and borrowed."""
    from jinja2 import Template

    policy = model.policy_
    facts = [
        ("State", ", ".join(column.name for column in policy.columns)),
        ("Actions", ", ".join(map(as_text, policy.actions_.tolist()))),
        ("Discount", model.gamma),
    ]
    if choice := getattr(model, "choice_", None):
        facts.append(("Chosen", tell_choice(choice)))
    if untried := getattr(model, "untried_actions_", None):
        facts.append(("Untried", tell_untried(untried, policy)))
    if hasattr(model, "converged_") and (choice is None or choice.winner == MODEL_FREE):
        facts.append(("Converged", "yes" if model.converged_ else "no"))
    tables: list[tuple[Any, Any]] = [((type(model).__name__, ""), facts)]
    if uses := getattr(model, "sources_", None):
        ranked = sorted(uses.items(), key=lambda item: -item[1].effective_rows)
        rows = [(n, u.verdict, f"{u.rows:,}", f"{u.effective_rows:,.0f}") for n, u in ranked]
        tables.append((("Source", "Verdict", "Rows", "Counted as"), rows))
    if units := getattr(model, "units_", None):
        lines = [(name, f"None. {why}", "", "") for name, why in model.failures_.items()]
        for name, unit in units.items():
            lenders = [source for source, use in unit.sources.items() if use.effective_rows]
            untried = name_actions(unit.untried_actions, unit.policy)
            lines.append((name, unit.choice.winner, ", ".join(lenders), untried))
        header = "Unit", "Policy", "Borrowed from", "Recommended, but logged only by others"
        tables.append((header, lines))
    return str(Template(_TABLES, autoescape=True).render(tables=tables, most=MOST_ROWS))


def show_in_notebook(model: Any) -> dict[str, str]:
    """Return a notebook's choice of forms: the summary once fitted, and always the settings."""
    fitted = {"text/html": summarise(model)} if hasattr(model, "policy_") else {}
    return {"text/plain": repr(model), **fitted}
