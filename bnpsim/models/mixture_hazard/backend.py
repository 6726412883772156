"""What the sampler asks of a likelihood. Each call goes, at compile time, to the step or the smooth version."""

from typing import Any

from numba.extending import overload

from bnpsim.models.mixture_hazard import smooth_likelihood, step_likelihood
from bnpsim.models.mixture_hazard.smooth_likelihood import SmoothLikelihood
from bnpsim.models.mixture_hazard.state import Record, Target, gamma_at, size_per_jump
from bnpsim.models.mixture_hazard.step_likelihood import StepLikelihood
from bnpsim.numerics.jit import INLINE_OPTIONS, inlined

Likelihood = StepLikelihood | SmoothLikelihood


def _by_likelihood(name: str) -> Any:
    def call(*arguments: Any) -> Any:
        raise TypeError(f"{name} runs only in compiled code")

    def choose(*arguments):  # type: ignore[no-untyped-def]  # Numba wants both signatures equal to the letter
        module = step_likelihood if arguments[0].instance_class is StepLikelihood else smooth_likelihood
        version = getattr(module, name)
        return lambda *arguments: version(*arguments)

    overload(call, jit_options=INLINE_OPTIONS)(choose)
    return call


# (atom, location) -> whether the location is in range. Sets what depends on the location, except the rate.
locate = _by_likelihood("locate")
# (atom, origin) -> the weight of a unit jump, in the sums that helpers keep fixed.
leverage = _by_likelihood("leverage")
# (location) -> u and du/d(location), for the increasing coordinate u in which helpers keep moments fixed.
coordinate = _by_likelihood("coordinate")
# (u) -> the location, or NaN if there is none, and the same slope.
location_at = _by_likelihood("location_at")
# (state) -> the change in sum log h_L(Y_i) that the state's changes would make.
log_ratio = _by_likelihood("log_ratio")
# (state, start, stop): the changes were made, and rewrote these atoms.
accept = _by_likelihood("accept")
# (state): recompute from the atoms and the urn. Due after the urn changes, before a large atom moves.
refresh = _by_likelihood("refresh")
# (state, event): the same, at less cost, if that one event is all that has joined or left.
recount = _by_likelihood("recount")
# (event, joining): the event joins or leaves the urn.
note_membership = _by_likelihood("note_membership")
# (state, event) -> h_L(Y).
large_hazard = _by_likelihood("large_hazard")
# (state, event) -> the range of large atoms that can explain it.
atoms_reaching = _by_likelihood("atoms_reaching")
# (state, atom) -> the range of events that it can explain.
events_reached = _by_likelihood("events_reached")
# (event, atom) -> k(Y, x).
kernel_at = _by_likelihood("kernel_at")
# (state, cluster) -> an event that it might explain. It may be out of range.
pick_member = _by_likelihood("pick_member")
# (state, event, cluster) -> the chance of that pick.
member_chance = _by_likelihood("member_chance")
# (stream, event) -> a location for a new cluster, from a density q.
draw_location = _by_likelihood("draw_location")
# (event, atom) -> k(Y, x) / q(x).
kernel_over_proposal = _by_likelihood("kernel_over_proposal")
# (location) -> the cell of the remainder that holds it.
cell_of = _by_likelihood("cell_of")
# (cluster, cells): add its jump to the masses of the remainder's cells.
deposit = _by_likelihood("deposit")


@inlined
def place(target: Target, likelihood: Likelihood, atom: Record, location: float) -> bool:
    """Put an atom at a location, if that is in range."""
    if not locate(likelihood, atom, location):
        return False
    gamma = gamma_at(target, location)
    atom.rate, atom.size_per_jump = gamma + atom.exposure, size_per_jump(target.threshold, atom.exposure, gamma)
    return True
