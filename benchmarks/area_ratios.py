"""The default method's area ratio on the thesis' domains, against default FQI alone.

python -m benchmarks.area_ratios [RUNS [SEED]]
"""

import sys
from dataclasses import replace

import headstart as hs
from headstart.evaluation.metrics import compare
from headstart.experiments.sample_transfer import boat, car_regions, golf_many
from headstart.transfer.samples.auto import Auto


def main(runs=6, seed=2160):
    for module in (golf_many, car_regions, boat):
        # The suite always offers a source that is right everywhere, so regions are tested here.
        ablation = {"no-regions": Auto(finds_regions=False)} if module is car_regions else {}
        study = module.STUDY.only("alone", "auto", **ablation)
        study = replace(study, learner=hs.TransferFQI(study.learner.gamma))
        ratios = compare(study.run(runs, seed=seed)).filter(metric="area ratio")
        name = module.__name__.rpartition(".")[2]
        for method, value, low, high in ratios["method", "value", "low", "high"].rows()[1:]:
            print(f"{name}, {method}: {value:.0%} ({low:.0%} to {high:.0%})", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
