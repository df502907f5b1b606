"""Current control of a permanent-magnet motor through an inverter, from gym-electric-motor."""

from functools import cache

import numpy as np
from gym_electric_motor.physical_systems.electric_motors import PermanentMagnetSynchronousMotor

from benchmarks.yardstick.families.physics import runge_kutta
from benchmarks.yardstick.family import Family, Lookahead, Setting

SECONDS, VOLTS, MOST_AMPERES, TRIP_COST = 5e-5, 200, 270, 20


class Motor(Family):
    """Sites apply the voltage that points along the error, with a wide band and a skewed encoder.

    Action 0 applies no voltage, and the other six apply one of the inverter's six vectors.
    """

    name = "motor"
    columns = ("direct", "quadrature", "cosine", "sine", "speed", "set_point")
    n_actions, gamma, horizon = 7, 0.93, 40
    lookahead = Lookahead(8, holds=(1, 2))
    parameters = {"l_d": (3e-4, 5e-4), "l_q": (8e-4, 1.5e-3), "psi_p": (0.05, 0.08)}
    settings = {
        "band": Setting((50, 100), (0, 30)),
        "skew": Setting((-0.8, 0.8), (-0.3, 0.3)),
        "direct_weight": Setting((1, 1), (0.1, 1.5)),
    }

    def start(self, unit, n, rng):
        return rng.uniform([-40, -80, -np.pi, 30, -120], [40, 80, np.pi, 200, 120], (n, 5))

    def step(self, unit, states, actions, noise):
        motor, speed, set_point = _motor(**unit), states[:, 3], states[:, 4]

        def slope(x):
            bearing = (actions - 1) * np.pi / 3 - x[2]
            volts = VOLTS * (actions > 0) * np.array([np.cos(bearing), np.sin(bearing)])
            return motor.electrical_ode(x, volts, speed)

        direct, quadrature, angle = runge_kutta(slope, states.T[:3], SECONDS)
        tripped = np.hypot(direct, quadrature) > MOST_AMPERES
        rewards = np.where(tripped, -TRIP_COST, -np.hypot(direct, quadrature - set_point) / 100)
        return np.column_stack([direct, quadrature, angle, speed, set_point]), rewards, tripped

    def observe(self, states):
        angle = states[:, 2]
        return np.column_stack([states[:, :2], np.cos(angle), np.sin(angle), states[:, 3:]])

    def control(self, observations, band, skew, direct_weight):
        direct, quadrature, cosine, sine, _, set_point = observations.T
        error = -direct_weight * direct + 1j * (set_point - quadrature)
        bearing = np.angle(error * (cosine + 1j * sine)) + skew
        return (np.abs(error) > band) * (1 + np.rint(bearing * 3 / np.pi).astype(int) % 6)


@cache
def _motor(**parameters):
    return PermanentMagnetSynchronousMotor(motor_parameter=parameters)
