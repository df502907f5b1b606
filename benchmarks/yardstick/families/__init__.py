"""The families by name. Each is imported on demand, since each needs a package of its own."""

from functools import cache
from importlib import import_module

DEVELOPMENT = {
    "cartpole": "classic.CartPole",
    "pendulum": "classic.Pendulum",
    "mountain-car": "classic.MountainCar",
    "lander": "lander.Lander",
    "inventory": "inventory.Inventory",
    "reactor": "reactor.Reactor",
    "heater": "heater.Heater",
    "anaesthesia": "anaesthesia.Anaesthesia",
}
SET_ASIDE = {
    "acrobot": "set_aside.acrobot.Acrobot",
    "tanks": "set_aside.tanks.Tanks",
    "glucose": "set_aside.glucose.Glucose",
    "motor": "set_aside.motor.Motor",
}
"""Run these only to report. One that a design has learned from must be replaced."""


@cache
def load(name):
    module, _, family = (DEVELOPMENT | SET_ASIDE)[name].rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), family)()
