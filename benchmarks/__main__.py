"""Print the speed table: Headstart beside its peers, measured in one run."""

import argparse
import os
import pkgutil
import warnings
from decimal import Decimal
from importlib import import_module

from benchmarks import speed

HELPERS = {"peers", "timing"}


def seconds(count):
    """Return three digits, without an exponent."""
    return f"{Decimal(f'{count:.3g}'):,f}"


def main():
    topics = [m.name for m in pkgutil.iter_modules(speed.__path__) if m.name not in HELPERS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(topics)}; by default all")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy is imported.
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    print("| Job | Seconds | Peer | Peer's seconds | Ratio | Note |\n|---|--:|---|--:|--:|---|")
    for topic in parser.parse_args().topics or topics:
        for row in import_module(f"benchmarks.speed.{topic}").measure():
            peer = ["", ""]
            if row.peer_seconds is not None:
                ratio = row.peer_seconds / row.seconds
                peer = [
                    seconds(row.peer_seconds),
                    f"{ratio:,.{2 if ratio < 1 else 1 if ratio < 10 else 0}f}x",
                ]
            cells = [row.job, seconds(row.seconds), row.peer, *peer, row.note]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
