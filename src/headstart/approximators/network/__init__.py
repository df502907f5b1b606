"""A small neural network, trained in compiled code."""

from headstart.approximators.network.network import Network, annealed
from headstart.approximators.network.passes import LOGISTIC, RELATIVE, SCALED, SQUARED, Singles

__all__ = ["LOGISTIC", "RELATIVE", "SCALED", "SQUARED", "Network", "Singles", "annealed"]
