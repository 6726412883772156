from typing import Any

from bnpsim.experiments.contract import Outcome, Spec, Streams
from bnpsim.experiments.spot_checks import censored, dirichlet, heterogeneous, random_measure

_TOPICS = {
    module.__name__.rpartition(".")[2]: module for module in (censored, dirichlet, heterogeneous, random_measure)
}


def run(spec: Spec, dataset: Any, streams: Streams) -> Outcome:
    check = getattr(_TOPICS[spec["topic"]], spec["check"])
    return Outcome(list(check(spec["draws"], streams("spot check", spec["check"]))))
