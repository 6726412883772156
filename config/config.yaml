# The default study: `make study`, a few minutes on two cores. docs/experiments.md explains every setting.
name: default   # results go to results/default/
seed: 2027

# Known distributions, from which the data are simulated.
truths:
  rising: {type: weibull, shape: 2}   # a mixture of the Dykstra-Laud, rectangular and Ornstein-Uhlenbeck kernels
  waning: {type: lomax, shape: 2.5}   # a mixture of the exponential kernel
  falling: {type: weibull, shape: 0.5}
  constant: {type: exponential}
  # Two hidden groups, each with a constant hazard; and a control with one group.
  frail_and_robust: {type: scale_mixture, factor: {type: exponential}, scales: [0.4, 2], weights: [1, 1]}
  alike: {type: scale_mixture, factor: {type: exponential}, scales: [1], weights: [1]}
  # The survey's own inverse-gamma factor, with two modes.
  two_modes: {type: scale_mixture, factor: {type: inverse_gamma, shape: 8, scale: 7}, scales: [0.5, 2], weights: [2, 3]}

# Priors. None is centred on a truth that it is fitted to. &name marks a value, and *name repeats it.
models:
  # The four kernels, each with a generalized gamma measure (sigma = 0.25) and with a gamma measure (sigma = 0).
  dl: {type: mixture_hazard, kernel: &dl {type: dykstra_laud}, measure: &generalized {sigma: 0.25, gamma: 1}}
  dl_gamma: {type: mixture_hazard, kernel: *dl, measure: &gamma {sigma: 0, gamma: 1}}
  rect: {type: mixture_hazard, kernel: &rect {type: rectangular, tau: 0.5}, measure: *generalized}
  rect_gamma: {type: mixture_hazard, kernel: *rect, measure: *gamma}
  ou: {type: mixture_hazard, kernel: &ou {type: ornstein_uhlenbeck, kappa: 1}, measure: *generalized}
  ou_gamma: {type: mixture_hazard, kernel: *ou, measure: *gamma}
  exp: {type: mixture_hazard, kernel: &exp {type: exponential, scale: 1}, measure: *generalized}
  exp_gamma: {type: mixture_hazard, kernel: *exp, measure: *gamma}
  # The survey's models.
  dirichlet: &dirichlet {type: dirichlet_process, n0: 1, guess: &guess {type: exponential, scale: 2}}
  beta_process: {type: beta_process, c: 1, guess: *guess}
  gamma_process: &gamma_process {type: gamma_process, c: 1, guess: *guess}
  ph_dirichlet: {type: proportional_hazards, baseline: *dirichlet, coefficient_sd: 5}
  ph_gamma: {type: proportional_hazards, baseline: *gamma_process, coefficient_sd: 5}
  lifetime_mixture: {type: dirichlet_mixture, n0: 1, nu0: 8, theta0: 7, mu0: 1, tau0: 1.5}
  exponential_mixture: {type: dirichlet_mixture, n0: 1, factor: {type: exponential}, mu0: 1, tau0: 1.5}
  # For the limit theorems. At gamma = 1 the slides' misprinted constants would equal the right ones.
  step:
    type: mixture_hazard
    kernel: [{type: dykstra_laud}, {type: rectangular, tau: 0.6}, {type: ornstein_uhlenbeck, kappa: 0.8}]
    measure: &two_measures {sigma: [0, 0.3], gamma: 1.3}
  smooth: {type: mixture_hazard, kernel: {type: exponential, scale: 1}, measure: *two_measures}
  # For calibration, which draws each truth from the prior and so needs priors that are not vague.
  firm_dirichlet: &firm_dirichlet {type: dirichlet_process, n0: 3, guess: &firm {type: exponential, scale: 1.5}}
  firm_beta: {type: beta_process, c: 3, guess: *firm}
  firm_gamma: &firm_gamma {type: gamma_process, c: 3, guess: *firm}
  firm_ph_dirichlet: {type: proportional_hazards, baseline: *firm_dirichlet, coefficient_sd: 1}
  firm_ph_gamma: {type: proportional_hazards, baseline: *firm_gamma, coefficient_sd: 1}
  firm_mixture: {type: dirichlet_mixture, n0: 1.5, theta0: 2, nu0: 3, tau0: 0.7, mu0: 2}
  # For real data. These alone take their unit of time from the data.
  default_mixture: {type: mixture_hazard}
  default_dirichlet: {type: dirichlet_process}
  default_lifetime_mixture: {type: dirichlet_mixture}

experiments:
  # Does the posterior concentrate at the truth as one sample grows?
  consistency:
    type: consistency
    n: [30, 300, 10000]
    epsilon: [0.02, 0.05, 0.1]   # radii of the neighbourhoods, in sup |S - S0|
    replicates: 20
    truths: [rising]
    models: [dl, dl_gamma, rect, rect_gamma, ou, ou_gamma, dirichlet, beta_process, gamma_process]
    also:   # more cells: in each block, every truth with every model
      - {truths: [waning], models: [exp, exp_gamma]}
      - {truths: [two_modes], models: [lifetime_mixture]}
      # With 30% censored, by exponential censoring times.
      - {truths: [rising], models: [dl, rect, ou, dirichlet], censoring: [0.3]}
      - {truths: [waning], models: [exp], censoring: [0.3]}
      # These must fail: the first kernel makes only rising hazards, and the second only falling ones.
      - {truths: [falling], models: [dl_gamma]}
      - {truths: [rising], models: [exp], n: [30, 300]}

  # The coefficient of a proportional hazards model against Cox's, with exact times and with heavy ties.
  regression:
    type: regression
    truths: [constant]
    models: [ph_dirichlet, ph_gamma]
    coefficients: [0.7]
    n: [30, 200, 1000]
    censoring: [0.3]
    rounding: [0, 0.5]   # times are rounded up to multiples of this
    replicates: 50

  # Hidden groups with constant hazards give a population whose hazard falls.
  heterogeneity:
    {type: heterogeneity, truths: [frail_and_robust, alike], models: [exponential_mixture], n: [30, 300, 3000], replicates: 10}
  # The survey's mixture recovers a density with two modes.
  recovery: {type: heterogeneity, truths: [two_modes], models: [lifetime_mixture], n: [30, 300, 3000], replicates: 10}

  # With the data fixed, do H(T) and the quadratic functionals reach their limits as T grows? n = 0 is the prior.
  clt: {type: clt, truths: [rising], models: [step], n: [0, 30, 1000], horizons: [3, 10, 30, 300, 3000], draws: 3000}
  clt_exponential:
    {type: clt, truths: [waning], models: [smooth], n: [0, 30, 1000], horizons: [10, 1e3, 1e6, 1e9, 1e13], draws: 3000}

  # Does a draw from the prior rank uniformly among the posterior draws given its own data?
  calibration:
    type: calibration
    models: [step, smooth, firm_dirichlet, firm_beta, firm_gamma, firm_ph_dirichlet, firm_ph_gamma, firm_mixture]
    replicates: 80
    delayed_entry: true

  # Small simulations that each decide one statement of the papers.
  spot_checks: {type: spot_checks}

  # An illustration on the bundled remission times of Gehan (1965).
  leukaemia:
    type: real_data
    dataset: leukaemia
    group: treatment
    models: [default_mixture, default_dirichlet, default_lifetime_mixture]
    draws: 500
