"""Finding a policy in a unit's model, and deciding whether to use it.

1. `world` is the task to plan for: the model, with a penalty for decisions unlike the logged ones.
2. `planner` solves it by approximate policy iteration.
3. `behaviour` imitates the logged controller.
4. `selection` tests the model on held-out rows, then runs every candidate policy in it.
"""
