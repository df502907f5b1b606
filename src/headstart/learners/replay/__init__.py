"""What-if replay: every action faces the same logged weather.

In a noisy log the gap between two actions is small beside the luck that followed each of them.
Replay removes that luck from the comparison, in four steps:

1. `influence` finds the state columns that the agent cannot affect, such as the hour or demand.
2. `outcomes` learns the reward, the end of the episode, and the other, *controlled* columns.
3. `what_if` replays logged rows under every action and from other values of the controlled
   columns. The uncontrolled columns move on exactly as they were logged. States at the fringe
   of the log pay a price.
4. `fitter` holds every action's value in each leaf of one forest.

It trusts a model, so `FQI` uses it only where held-out rows bear that model out.
"""
