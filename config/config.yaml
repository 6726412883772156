# The default study: `make study`, a few minutes on two cores. docs/experiments.md explains every setting.
name: default   # results go to results/default/
seed: 2027

# Known distributions, from which the data are simulated.
truths:
  # Each of these three is a mixture of the kernels that it is paired with below.
  rising: {type: weibull, shape: 2}
  hump: {type: log_logistic, shape: 3}
  waning: {type: lomax, shape: 2.5}
  # A mixture by construction: mu0 has density 0.5, then 2.5 from x = 0.6, 0.6 from 1.1, and 1.5 from 2.
  wave:
    type: kernel_mixture
    kernel: {type: rectangular, tau: 0.5}
    breaks: [0.6, 1.1, 2]
    levels: [0.5, 2.5, 0.6, 1.5]
  falling: {type: weibull, shape: 0.5}
  constant: {type: exponential}
  # Two hidden groups, each with a constant hazard; and a control with one group.
  frail_and_robust: {type: scale_mixture, factor: {type: exponential}, scales: [0.4, 2], weights: [1, 1]}
  alike: {type: scale_mixture, factor: {type: exponential}, scales: [1], weights: [1]}
  # The survey's own inverse-gamma factor, with two modes.
  two_modes: {type: scale_mixture, factor: {type: inverse_gamma, shape: 8, scale: 7}, scales: [0.5, 2], weights: [2, 3]}

# Priors. None is centred on a truth that it is fitted to.
models:
  # The four kernels, each with a generalized gamma measure (sigma = 0.5) and with a gamma measure (sigma = 0).
  dl: {type: mixture_hazard, kernel: &dl {type: dykstra_laud}, measure: &generalized {sigma: 0.5, gamma: 1}}
  dl_gamma: {type: mixture_hazard, kernel: *dl, measure: &gamma {sigma: 0, gamma: 1}}
  rect: {type: mixture_hazard, kernel: &rect {type: rectangular, tau: 0.5}, measure: *generalized}
  rect_gamma: {type: mixture_hazard, kernel: *rect, measure: *gamma}
  ou: {type: mixture_hazard, kernel: &ou {type: ornstein_uhlenbeck, kappa: 1}, measure: *generalized}
  ou_gamma: {type: mixture_hazard, kernel: *ou, measure: *gamma}
  exp: {type: mixture_hazard, kernel: &exp {type: exponential, scale: 1}, measure: *generalized}
  exp_gamma: {type: mixture_hazard, kernel: *exp, measure: *gamma}
  # The survey's models.
  dirichlet: {type: dirichlet_process, n0: 1, guess: &guess {type: exponential, scale: 2}}
  beta_process: {type: beta_process, c: 1, guess: *guess}
  gamma_process: {type: gamma_process, c: 1, guess: *guess}
  ph_dirichlet: {type: proportional_hazards, baseline: {type: dirichlet_process, n0: 1, guess: *guess}, coefficient_sd: 5}
  ph_gamma: {type: proportional_hazards, baseline: {type: gamma_process, c: 1, guess: *guess}, coefficient_sd: 5}

experiments:
  # Does posterior mass leave every neighbourhood's outside as one sample grows?
  consistency:
    type: consistency
    n: [30, 100, 1000, 10000]
    epsilon: [0.02, 0.05, 0.1]
    replicates: 20
    truths: [rising]
    models: [dirichlet, beta_process, gamma_process]
    also:   # more cells, each block every one of its truths with every one of its models
      - {truths: [rising], models: [dl, dl_gamma]}
      - {truths: [wave], models: [rect, rect_gamma]}
      - {truths: [hump], models: [ou, ou_gamma]}
      - {truths: [waning], models: [exp, exp_gamma]}
      # With 30% censored, by exponential censoring times.
      - {truths: [rising], models: [dl, dirichlet], censoring: [0.3]}
      - {truths: [wave], models: [rect], censoring: [0.3]}
      - {truths: [hump], models: [ou], censoring: [0.3]}
      - {truths: [waning], models: [exp], censoring: [0.3]}
      # These must fail: the first kernel makes only rising hazards, and the second only falling ones.
      - {truths: [falling], models: [dl]}
      - {truths: [rising], models: [exp]}

  # The coefficient of a proportional hazards model against Cox's, with exact times and with heavy ties.
  regression:
    type: regression
    truths: [constant]
    models: [ph_dirichlet, ph_gamma]
    coefficients: [0.7]
    n: [30, 100, 300, 1000]
    censoring: [0.3]
    rounding: [0, 0.5]
    replicates: 40
