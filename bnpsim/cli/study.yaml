# A first study. `bnpsim run study.yaml` runs it, and `--dry-run` only counts the work.
# Add replicates, sample sizes or models later: only what is new is run.

name: first    # results go in results/first/
seed: 2027     # every random number follows from this

# The distributions that data are simulated from.
truths:
  rising: {type: weibull, shape: 2, scale: 1}
  # Your own hazard, as a function `def bump(t, height)` in a file beside this one:
  # mine: {type: python, file: parts.py, name: bump, height: 2}

# The priors that are fitted. A list in `kernel` or `measure` means every combination.
models:
  dl:
    type: mixture_hazard
    kernel: {type: dykstra_laud}    # or rectangular (tau), ornstein_uhlenbeck (kappa), exponential (scale)
    measure: {sigma: 0.5, gamma: 1}
  dp:
    type: dirichlet_process
    n0: 1
    guess: {type: weibull, shape: 1, scale: 1}

experiments:
  # Does the posterior close in on the truth as n grows?
  growth:
    type: consistency
    truths: [rising]
    models: [dl, dp]
    n: [30, 100, 300, 1000]
    censoring: [0, 0.3]       # the share of subjects censored
    epsilon: [0.05, 0.1]      # radii of the neighbourhoods of the true survival curve
    replicates: 10

  # Does the cumulative hazard H(T) become Gaussian as T grows?
  limit:
    type: clt
    truths: [rising]
    models: [dl]
    n: [0, 100]               # 0 is the prior
    horizons: [10, 100, 1000]
    draws: 1000
