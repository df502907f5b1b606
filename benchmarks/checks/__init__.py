"""How often a fit's checks stop spoiled logs, and clean ones. See docs/checks.md."""
