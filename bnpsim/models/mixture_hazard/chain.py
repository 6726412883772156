"""One chain of the split sampler: its start and its iteration."""

from typing import Any, NamedTuple

import numpy as np

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.comb_gibbs import Lattices, redraw_combs
from bnpsim.models.mixture_hazard.comb_hops import Hops, hop_comb
from bnpsim.models.mixture_hazard.comb_leaps import Leaps, fill_pool, leap_comb
from bnpsim.models.mixture_hazard.comb_trades import Trades, trade_between_combs
from bnpsim.models.mixture_hazard.crossing import cross_threshold
from bnpsim.models.mixture_hazard.large_atoms import Proposals, move_large_atoms
from bnpsim.models.mixture_hazard.regroup import (
    allocate_in_runs,
    allocate_to_comb,
    allocate_to_large_atoms,
    split_by_size,
)
from bnpsim.models.mixture_hazard.state import State, Target
from bnpsim.models.mixture_hazard.sweeps import Sweeps, sweep_atoms
from bnpsim.models.mixture_hazard.trace import Trace, record
from bnpsim.models.mixture_hazard.upper_tier import UpperTier, move_upper_tier
from bnpsim.models.mixture_hazard.urn import move_urn
from bnpsim.numerics.jit import compiled
from bnpsim.numerics.streams import gamma, uniform


class Combs(NamedTuple):
    trades: Trades
    lattices: Lattices


class Moves(NamedTuple):
    """The settings of each kind of move, in the order that `run_chain` takes them."""

    proposals: Proposals
    tier: UpperTier | None
    combs: Combs | None
    hops: Hops | None
    leaps: Leaps | None
    sweeps: Sweeps | None


class Effort(NamedTuple):
    """The work in one iteration. It never depends on the state, which would change the target."""

    large_moves: int
    crossings: int
    urn_moves: int
    regroup_chance: float
    upper_moves: int = 0
    sweeps: int = 0
    tail_moves: int = 0
    comb_moves: int = 0
    comb_rounds: int = 0
    comb_hops: int = 0
    comb_leaps: int = 0


@compiled
def start_chain(target: Target, likelihood: Likelihood, state: State, mean_run: float) -> bool:
    if not allocate_in_runs(target, likelihood, state, mean_run):
        return False
    split_by_size(target, likelihood, state)
    return True


@compiled
def start_on_comb(target: Target, likelihood: Likelihood, state: State, teeth: Floats) -> None:
    allocate_to_comb(target, likelihood, state, teeth)
    split_by_size(target, likelihood, state)


@compiled
def run_chain(
    target: Target,
    likelihood: Any,  # a Likelihood, and a StepLikelihood if there are combs
    proposals: Proposals,
    tier: UpperTier | None,
    combs: Combs | None,
    hops: Hops | None,
    leaps: Leaps | None,
    sweeps: Sweeps | None,
    effort: Effort,
    state: State,
    trace: Trace,
    first: int,
    last: int,
    thinning: int,
) -> Trace:
    """Record the draws first, ..., last - 1. The trace that is returned may have longer arrays.

    Only a window that closes has `combs`, so other kernels never wait for those moves to compile.
    """
    tally = state.tally[0]
    if leaps is not None and effort.comb_leaps:
        fill_pool(leaps, state.stream)
    for draw in range(first, last):
        for _ in range(thinning):
            backend.refresh(likelihood, state)
            move_large_atoms(target, likelihood, proposals, state, effort.large_moves)
            if tier is not None and effort.upper_moves:
                move_upper_tier(likelihood, tier, state, effort.upper_moves)
            if sweeps is not None:
                sweep_atoms(target, likelihood, sweeps, state, effort.sweeps)
                move_large_atoms(target, likelihood, sweeps.tail, state, effort.tail_moves)
            if combs is not None:
                trade_between_combs(target, likelihood, combs.trades, state, effort.comb_moves)
                redraw_combs(target, likelihood, combs.lattices, state, effort.comb_rounds)
            if hops is not None:
                hop_comb(target, likelihood, hops, state, effort.comb_hops)
            if leaps is not None and effort.comb_leaps:
                leap_comb(target, likelihood, leaps, state, effort.comb_leaps)
            cross_threshold(target, likelihood, state, effort.crossings)
            move_urn(target, likelihood, state, effort.urn_moves)
            if uniform(state.stream) < effort.regroup_chance:
                allocate_to_large_atoms(likelihood, state)
                split_by_size(target, likelihood, state)
            if target.mass_shape:
                explicit = tally.atoms + tally.clusters - tally.vacancies
                tally.mass = gamma(state.stream, target.mass_shape + explicit) / target.mass_rate
        used = trace.ends[draw - 1] if draw else 0
        needed = used + tally.atoms + tally.clusters
        if needed > len(trace.jumps):
            locations, jumps = np.empty(2 * needed), np.empty(2 * needed)
            for index in range(used):
                locations[index], jumps[index] = trace.locations[index], trace.jumps[index]
            trace = Trace(locations, jumps, *trace[2:])
        record(likelihood, state, trace, draw)
    return trace
