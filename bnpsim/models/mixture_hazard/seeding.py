"""A head start for the urn in warm-up. It is approximate, and the urn's own moves correct it.

One event at a time, a cluster takes many sweeps to grow. But in a large sample the data hardly see a small atom,
so the posterior has about as many of them as the prior. These are drawn from the prior, each with a Poisson number
of events.
"""

import math

from bnpsim.arrays import Floats
from bnpsim.models.mixture_hazard import backend
from bnpsim.models.mixture_hazard.backend import Likelihood
from bnpsim.models.mixture_hazard.state import OUTSIDE, Record, State, Target, size_of
from bnpsim.models.mixture_hazard.urn import open_cluster, reassign
from bnpsim.numerics.jit import callee, compiled
from bnpsim.numerics.streams import exponential, log_uniform_rank, uniform

# Atoms that are expected to explain fewer events make clusters of one, which come quickly.
_FEWEST_EXPECTED = 0.2
_CANDIDATES = 24


@callee
def _draw_member(likelihood: Likelihood, state: State, atom: Record) -> int:
    """An event outside the urn, roughly in proportion to k(Y, x) / h_L(Y); or -1."""
    first, last = backend.events_reached(likelihood, state, atom)
    chosen, total = -1, 0.0
    for _ in range(_CANDIDATES if last > first else 0):
        rank = log_uniform_rank(state.stream, last - first)
        event = first + rank - 1
        if state.owner[event] == OUTSIDE:
            weight = rank * backend.kernel_at(likelihood, event, atom) / backend.large_hazard(likelihood, state, event)
            total += weight
            chosen = event if uniform(state.stream) * total < weight else chosen
    return chosen


@compiled
def seed_urn(target: Target, likelihood: Likelihood, state: State, edges: Floats, base: Floats) -> None:
    """By thinning, from jumps that are uniform in their logarithm. `base` is lambda's density between the edges."""
    stream, atom = state.stream, state.scratch[0]
    for cell in range(len(base)):
        placed = backend.place(target, likelihood, atom, (edges[cell] + edges[cell + 1]) / 2)
        # Where gamma outweighs the exposure, no atom explains many events.
        if not (placed and 2 * atom.exposure > atom.rate):
            continue
        lowest, span = _FEWEST_EXPECTED / atom.exposure, math.log(atom.exposure / atom.size_per_jump / _FEWEST_EXPECTED)
        density = state.tally[0].mass * base[cell] * lowest**-target.sigma * span / target.normaliser
        location = edges[cell] + exponential(stream) / density
        while span > 0 and location < edges[cell + 1] and 2 * state.tally[0].members < target.events:
            backend.place(target, likelihood, atom, location)
            atom.jump, cluster = lowest * math.exp(span * uniform(stream)), OUTSIDE
            kept = (lowest / atom.jump) ** target.sigma * math.exp((atom.exposure - atom.rate) * atom.jump)
            expected = atom.jump * atom.exposure if uniform(stream) < kept and size_of(atom) <= 1 else 0.0
            while (expected := expected - exponential(stream)) > 0:
                event = _draw_member(likelihood, state, atom)
                if event >= 0:
                    cluster = open_cluster(state, atom) if cluster == OUTSIDE else cluster
                    reassign(likelihood, state, event, -1, cluster)
            location += exponential(stream) / density
