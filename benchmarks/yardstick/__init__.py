"""Fleets on other people's simulators, logged by controllers. See docs/yardstick.md."""
