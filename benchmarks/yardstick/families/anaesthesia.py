"""Dosing propofol, with the Python Anesthesia Simulator's Schnider and Hill models."""

from functools import cache

import numpy as np

from benchmarks.yardstick.families.physics import import_alone, wander
from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest, never

kinetics = import_alone("python_anesthesia_simulator.pk_models")
dynamics = import_alone("python_anesthesia_simulator.pd_models")

SECONDS, AWAKE, WANTED, MONITOR_NOISE, STIMULUS = 30, 97.4, 50, 2, 5
PLASMA, EFFECT_SITE = 0, 3


class Anaesthesia(Family):
    """Sites add a weak proportional term to a fixed rate. Drug in the tissues is not logged."""

    name = "anaesthesia"
    columns = ("bispectral_index", "plasma", "effect_site")
    rates = np.array([0, 0.1, 0.2, 0.4, 0.8])
    """In milligrams a second."""
    n_actions, gamma, horizon, n_episodes, n_noises = len(rates), 0.95, 60, 120, 2
    lookahead = Lookahead(12, holds=(1, 2))
    parameters = {"age": (25, 75), "weight": (55, 100), "c50": (2.5, 5), "steepness": (1.5, 3)}
    settings = {
        "bias": Setting((0.1, 0.22), (0, 0.5)),
        "gain": Setting((0.003, 0.008), (0, 0.07)),
        "anticipation": Setting((0, 0), (0, 0.4)),
    }

    def start(self, unit, n, rng):
        stimulus = rng.normal(0, STIMULUS, n)
        return np.column_stack([np.full(n, AWAKE), stimulus, np.zeros((n, 6))])

    def step(self, unit, states, actions, noise):
        body, brain = _patient(**unit)
        drug = states[:, 2:] @ body.A.T + self.rates[actions, None] * body.B.T
        stimulus = wander(states[:, 1], noise[:, 0], STIMULUS, 0.95)
        index = brain.compute_bis(drug[:, EFFECT_SITE], 0) + stimulus + MONITOR_NOISE * noise[:, 1]
        index = np.clip(index, 0, 100)
        return np.column_stack([index, stimulus, drug]), -np.abs(index - WANTED) / 10, never(states)

    def observe(self, states):
        return states[:, [0, 2 + PLASMA, 2 + EFFECT_SITE]]

    def control(self, observations, bias, gain, anticipation):
        index, plasma, effect_site = observations.T
        wanted = bias + gain * (index - WANTED) - anticipation * (plasma - effect_site)
        return nearest(self.rates, wanted)


@cache
def _patient(age, weight, c50, steepness):
    lean_mass = 0.76 * weight
    body = kinetics.CompartmentModel([age, 172, weight, 1], lean_mass, "Propofol", ts=SECONDS)
    brain = dynamics.BIS_model(hill_param=[c50, 19.3, steepness, 0, AWAKE, AWAKE])
    return body.discretize_sys, brain
