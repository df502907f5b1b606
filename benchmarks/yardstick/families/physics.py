"""Reaching a package's equations, and integrating them."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import numpy as np


def import_alone(name, stand_ins=None):
    """Import one module without its package's `__init__`, which wants JAX, CasADi or the old Gym.

    `stand_ins` replace modules that it imports, but that its equations do not need.
    """
    package, stand_ins = name.partition(".")[0], stand_ins or {}
    if package not in sys.modules:
        if (spec := find_spec(package)) is None:
            raise ModuleNotFoundError(f"{package} is not installed. `make yardstick` installs it.")
        sys.modules[package] = module_from_spec(spec)
    absent = {key: module for key, module in stand_ins.items() if key not in sys.modules}
    sys.modules.update(absent)
    try:
        return import_module(name)
    finally:
        for key in absent:
            del sys.modules[key]


@cache
def pcgym_models():
    return import_alone("pcgym.model_classes", {"jax": SimpleNamespace(numpy=np), "jax.numpy": np})


def runge_kutta(slope, x, duration, n_steps=1):
    """Return `x` after some time under dx/dt = slope(x), by the classical fourth-order method."""
    h = duration / n_steps
    for _ in range(n_steps):
        k1 = np.asarray(slope(x))
        k2 = np.asarray(slope(x + h / 2 * k1))
        k3 = np.asarray(slope(x + h / 2 * k2))
        x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + np.asarray(slope(x + h * k3)))
    return x


def wander(value, noise, spread, memory):
    """Return the next value of a first-order autoregression around 0."""
    return memory * value + spread * np.sqrt(1 - memory**2) * noise
