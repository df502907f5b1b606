"""One model of what follows a decision, for every unit of a fleet.

- `space` says how states and actions become numbers, and which states can occur.
- `ensemble` is a regression that the units share, apart from a short vector for each.
- `unit` puts such regressions together into one unit's dynamics, reward and ending.
- `fleet` fits them, and infers a new unit from its rows.
- `file` and `simulator` save a fitted model, and run it as an environment.
- `support` measures how far a decision lies from the logged ones.
"""
