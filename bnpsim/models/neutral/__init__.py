"""Neutral-to-the-right priors: those under which H = -log S has independent increments.

The prior's jumps v have intensity c(t) dL0(t) exp(-c(t) v) / m(v) dv. L0 is the cumulative hazard of the guess, and
m(v) is 1 - exp(-v) for the beta family, which includes the Dirichlet process, or v for the gamma process.
Data multiply that intensity by exp(-R(t) v), where R is the weight at risk (`diffuse`), and add a jump at each
event time (`jumps`). Proportional hazards differ only in that the subjects' weights are not all 1.
"""
