"""Run the benchmarks and print Markdown tables. The exit status is 1 if a ratio misses its target."""

import argparse
import math
import platform
import sys
from collections.abc import Iterable
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, Speed

COMPARISONS = {
    "nuts": "mixture_hazard:against_grid_nuts",
    "held-out": "mixture_hazard:held_out",
    "sigma": "mixture_hazard:against_sigma_zero",
    "growth": "mixture_hazard:growth",
    "urn": "mixture_hazard:against_the_urn",
    "hard": "mixture_hazard:hard_cases",
    "dirichlet": "dirichlet:run",
    "regression": "proportional_hazards:run",
    "mixture": "dirichlet_mixture:run",
    "paths": "paths:run",
}


def _shown(speed: Speed) -> str:
    rate = f"{speed.per_second:,.0f}" if speed.per_second >= 100 else f"{speed.per_second:.2g}"
    return rate if math.isnan(speed.r_hat) else f"{rate} ({speed.r_hat:.3f})"


def _print_table(comparisons: Iterable[Comparison]) -> bool:
    print("\n| Comparison | Case | Ours (R-hat) | Peer (R-hat) | Ratio | Target |\n|---|---|--:|--:|--:|--:|")
    all_met = True
    for row in comparisons:
        met = row.ratio >= row.must_reach and not row.ours.r_hat > 1.01
        ratio = f"{row.ratio:,.0f}" if row.ratio >= 100 else f"{row.ratio:.3g}"
        peer = _shown(row.peer) + (f", off by {row.shift:.1f} sd" if row.approximate_peer else "")
        cells = row.feature, row.case, _shown(row.ours), peer, ratio, f"{row.must_reach:.3g}"
        print(f"| {' | '.join(cells)}{'' if met else ', missed'} |", flush=True)
        all_met &= met
    return all_met


def main() -> int:
    names = [*COMPARISONS, "interfaces"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--quick", action="store_true", help="small sizes only")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"unknown part {', '.join(sorted(unknown))}")
    print(f"Python {platform.python_version()} on {platform.machine()}, one thread. Speeds are per CPU-second.")
    all_met = True
    with threadpool_limits(1):
        for name in arguments.parts or names:
            if name in COMPARISONS:
                module, function = COMPARISONS[name].split(":")
                all_met &= _print_table(getattr(import_module(f"benchmarks.{module}"), function)(arguments.quick))
                continue
            print("\n| Task | CPU-seconds |\n|---|--:|")
            for task, seconds in import_module("benchmarks.interfaces").timings(arguments.quick):
                print(f"| {task} | {seconds:.3g} |", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
