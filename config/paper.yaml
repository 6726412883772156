# The full-size study, for a cluster: `bnpsim run config/paper.yaml --profile slurm`. Try --dry-run first.
# It has the models of config.yaml, and more truths.
name: paper
seed: 2027

# Known distributions, from which the data are simulated.
truths:
  # Each of these three is a mixture of the kernels that it is paired with below.
  rising: {type: weibull, shape: 2}
  hump: {type: log_logistic, shape: 5}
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
    n: [30, 100, 300, 1000, 10000, 100000]
    censoring: [0, 0.3]
    epsilon: [0.01, 0.02, 0.05, 0.1]
    replicates: 500
    draws: 500
    truths: [rising, two_modes]
    models: [dirichlet, beta_process, gamma_process, lifetime_mixture]
    also:
      - {truths: [rising], models: [dl, dl_gamma, rect, ou]}
      - {truths: [wave], models: [rect, rect_gamma]}
      - {truths: [hump], models: [ou, ou_gamma]}
      - {truths: [waning], models: [exp, exp_gamma]}
      # The theory is silent here: h0(0) is positive for the first, and infinite for the second.
      - {truths: [constant], models: [dl, ou], censoring: [0]}
      - {truths: [falling], models: [exp], censoring: [0]}
      # These must fail: the first kernel makes only rising hazards, and the second only falling ones.
      - {truths: [falling], models: [dl], censoring: [0]}
      - {truths: [rising], models: [exp], censoring: [0]}

  # The coefficients of a proportional hazards model against Cox's, with exact times and with heavy ties.
  regression:
    type: regression
    truths: [constant]
    models: [ph_dirichlet, ph_gamma]
    coefficients: [0.7, -0.3]
    n: [30, 100, 300, 1000, 10000, 100000]
    censoring: [0.3]
    rounding: [0, 0.5]
    replicates: 500
    draws: 500

  # Hidden groups with constant hazards give a population whose hazard falls.
  heterogeneity:
    type: heterogeneity
    truths: [frail_and_robust, alike]
    models: [exponential_mixture]
    n: &sizes [30, 100, 300, 1000, 10000, 100000]
    censoring: [0, 0.3]
    replicates: 500
  # The survey's mixture recovers a density with two modes.
  recovery: {type: heterogeneity, truths: [two_modes], models: [lifetime_mixture], n: *sizes, censoring: [0, 0.3], replicates: 500}

  # With the data fixed, do H(T) and the quadratic functionals reach their limits as T grows? n = 0 is the prior.
  clt: {type: clt, truths: [rising], models: [step], n: [0, 30, 1000, 100000], horizons: [3, 10, 100, 300, 3000, 30000], draws: 20000}
  clt_exponential:
    {type: clt, truths: [waning], models: [smooth], n: [0, 30, 1000, 100000], horizons: [10, 1e3, 1e6, 1e9, 1e11, 1e15], draws: 20000}

  # Does a draw from the prior rank uniformly among the posterior draws given its own data?
  calibration:
    type: calibration
    models: [step, smooth, firm_dirichlet, firm_beta, firm_gamma, firm_ph_dirichlet, firm_ph_gamma, firm_mixture]
    n: [20, 200]
    replicates: 2000
    delayed_entry: true

  # Small simulations that each decide one statement of the papers.
  spot_checks: {type: spot_checks, draws: 40000}

  # An illustration on the bundled remission times of Gehan (1965).
  leukaemia:
    type: real_data
    dataset: leukaemia
    group: treatment
    models: [default_mixture, default_dirichlet, default_lifetime_mixture]
    draws: 500
