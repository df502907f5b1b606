"""An insulin pump, on simglucose's UVA/Padova model of type 1 diabetes."""

import csv
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
from scipy.special import ndtr

from benchmarks.yardstick.families.physics import import_alone
from benchmarks.yardstick.family import Family, Lookahead, Setting, nearest

_RESOURCES = SimpleNamespace(resource_filename=lambda package, name: files(package) / name)
patients = import_alone("simglucose.patient.t1dpatient", {"pkg_resources": _RESOURCES})

MINUTES, SUBSTEPS, SENSOR_NOISE = 20, 8, 3
MEAL_CHANCE, MEAL_GRAMS = 1 / 15, (30, 80)
COMA, COMA_COST = 40, 100
N_LOGGED, SENSED = 4, 12


class Glucose(Family):
    """Sites correct high readings weakly, and dose too little for meals. The body is hidden."""

    name = "glucose"
    columns = ("glucose", "trend", "insulin_on_board", "carbohydrate_on_board")
    rates = np.array([0, 0.015, 0.03, 0.06, 0.12])
    """In units of insulin a minute."""
    n_actions, gamma, horizon, n_episodes, n_noises = len(rates), 0.96, 72, 32, 3
    lookahead = Lookahead(14, holds=(1,))
    parameters = {"BW": (80, 115), "Vmx": (0.02, 0.05), "kp1": (4.4, 5.2), "kabs": (0.04, 0.15)}
    settings = {
        "basal": Setting((0.025, 0.04), (0.01, 0.06)),
        "gain": Setting((1e-4, 3e-4), (0, 6e-4)),
        "per_gram": Setting((2e-4, 8e-4), (0, 4e-3)),
        "restraint": Setting((0.002, 0.005), (0, 0.02)),
    }

    def start(self, unit, n, rng):
        patient = _patient(**unit)
        body = np.tile([getattr(patient, f"x0_{i:2}") for i in range(1, 14)], (n, 1))
        body[:, [3, 4, SENSED]] *= rng.uniform(0.8, 1.4, (n, 1))
        logged = np.tile([0, 0, 2.0, 0], (n, 1))
        logged[:, 0] = body[:, SENSED] / patient.Vg
        return np.column_stack([logged, np.zeros(n), body])

    def step(self, unit, states, actions, noise):
        patient, rates = _patient(**unit), self.rates[actions]
        before, _, insulin, carbohydrate, last_meal = states.T[: N_LOGGED + 1]
        body = states[:, N_LOGGED + 1 :].copy()
        for x, rate, meal in zip(body, rates.tolist(), last_meal.tolist(), strict=True):
            dose = patients.Action(CHO=0, insulin=rate)
            for _ in range(SUBSTEPS):
                slope = patients.T1DPatient.model(0, x.tolist(), dose, patient, meal, 0)
                x += MINUTES / SUBSTEPS * slope
        eats, size = ndtr(noise[:, :2]).T
        grams = (eats < MEAL_CHANCE) * np.interp(size, (0, 1), MEAL_GRAMS)
        body[:, 0] += 1000 * grams
        last_meal = np.where(grams > 0, body[:, 0] + body[:, 1], last_meal)
        glucose = np.maximum(body[:, SENSED] / patient.Vg + SENSOR_NOISE * noise[:, 2], 1)
        on_board = 0.85 * insulin + MINUTES * rates, 0.8 * carbohydrate + grams
        reached = np.column_stack([glucose, glucose - before, *on_board, last_meal, body])
        return reached, np.where(glucose < COMA, -COMA_COST, -_risk(glucose) / 10), glucose < COMA

    def observe(self, states):
        return states[:, :N_LOGGED]

    def control(self, observations, basal, gain, per_gram, restraint):
        glucose, _, insulin, carbohydrate = observations.T
        wanted = basal + gain * (glucose - 130) + per_gram * carbohydrate
        return nearest(self.rates, wanted - restraint * (insulin - 3))


def _risk(glucose):
    """Return Kovatchev's risk index, which is 0 at 112.5 mg/dL and 100 at 20 and 600."""
    return 10 * (1.509 * (np.log(glucose) ** 1.084 - 5.381)) ** 2


@cache
def _patient(**changes):
    with patients.PATIENT_PARA_FILE.open() as file:
        adult = next(row for row in csv.DictReader(file) if row.pop("Name") == "adult#001")
    return SimpleNamespace(**{name: float(value) for name, value in adult.items()} | changes)
