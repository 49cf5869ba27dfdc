# The figures of Wu et al., "Understanding Transformers in Time Series Forecasting: A Case Study on
# MOIRAI", at a size for 2 CPU cores. `studies=NAME` runs one of them.
data:
  prior: strong
  d: [2, 3]
  q: [1, 2]
  series: 131072
  validation_series: 256

# The paper's architecture: a history embedding or split attention would do the variate bias's job.
model:
  width: 48
  layers: 5
  heads: 4
  feed_forward: 64
  history: 0
  attention: joint
  rotary_base: 10
  role_scale: 0.9
  output_scale: 0.2

train:
  steps: 9000
  batch_size: 8
  context: 48
  learning_rate: 4e-3
  weight_decay: 0.1
  checkpoint_every: 1000
  validate_every: 1000
  log_every: 100

# A curriculum. Trained on a wide grid from the start, the network learns to ignore its covariates.
stages:
  one_covariate:
    data: {d: 2, q: 1, series: 32768}
    train: &early {steps: 1800, batch_size: 16, context: 24, learning_rate: 5e-3, weight_decay: 0, schedule: constant}
  two_covariates:
    data: {d: 3, q: 1, series: 16384}
    train: {<<: *early, steps: 2000, batch_size: 8, context: 32}

evaluate:
  series: 1000
  contexts: [12, 24, 36, 48]
  cells: [[2, 2], [3, 1], [3, 2]]
  experiments: [context]
  max_origins: 500

studies:
  figure_1_top:
    title: Figure 1, top
    sweep: &seeds
      seed: [0, 1, 2]
    models: &variants
      moirai:
      moirai_relu: {model.activation: relu}
      no_variate_bias: {model.variate_bias: false}
    claims:
      lookback:
        text: MOIRAI's error falls as the lookback grows
        source: Figure 1, top
        metric: context_ratio
        at_most: 1
      like_descent:
        text: MOIRAI forecasts as well as least squares by gradient descent
        source: Figure 1, top
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1.05
      beats_the_mean:
        text: MOIRAI beats the process mean, as a model that fits the series would
        source: Control
        versus: [mean]
        at_most: 1
      relu:
        text: ReLU in place of softmax makes a negligible difference
        source: Figure 1, top
        model: moirai_relu
        versus: [moirai]
        at_least: 0.95
        at_most: 1.05
      variate_bias:
        text: Without the variate bias, the error is higher
        source: Figure 1, top
        model: no_variate_bias
        versus: [moirai]
        at_least: 1

  probe:
    title: The MOIRAIs of Figure 1
    sweep: *seeds
    set:
      evaluate.experiments: [probe]
      evaluate.series: 2000
    models: *variants
    claims:
      fits_in_context:
        text: MOIRAI comes most of the way from the mean to Bayes
        source: Control
        experiment: probe
        metric: skill
        at_least: 0.8
      uses_its_covariates:
        text: MOIRAI does clearly better with its own covariates than with another series'
        source: Control
        experiment: probe
        versus: [moirai_wrong_covariates]
        at_most: 0.9

  figure_1_bottom:
    title: Figure 1, bottom
    sweep: *seeds
    set:
      evaluate.experiments: [unseen]
      evaluate.unseen: [[6, 2], [1, 2], [4, 3]]
    claims:
      more_variates:
        text: At an unseen d, with more variates, MOIRAI beats least squares
        source: Figure 1, bottom
        experiment: unseen
        cells: [[6, 2]]
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1
      fewer_variates:
        text: At an unseen d, with fewer variates, it does as well as least squares
        source: Figure 1, bottom
        experiment: unseen
        cells: [[1, 2]]
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1.05
      both_unseen:
        text: At an unseen d and q, it does as well as least squares
        source: Figure 1, bottom
        experiment: unseen
        cells: [[4, 3]]
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1.05

  figure_2:
    title: Figure 2, seasonal series
    set:
      data.families: [seasonal_ar]
    claims:
      seasonal_beats_descent:
        text: On seasonal series, MOIRAI beats least squares
        source: Figure 2
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1
      seasonal_near_optimal:
        text: On seasonal series, its error is near the noise variance
        source: Figure 2
        versus: [oracle]
        at_most: 1.1

  figure_3:
    title: Figure 3
    set:
      evaluate.experiments: [benchmarks]
      evaluate.benchmarks: [ETTh1.csv, ETTm1.csv, national_illness.csv]
      evaluate.ar_lags: [1, 2, 5, 10]
    models:
      moirai:
      moirai_with_covariates: {evaluate.covariates: true}
    claims:
      beats_ar:
        text: On real series, MOIRAI beats AR at every lag tried
        source: Figure 3
        experiment: benchmarks
        versus: [ar_1, ar_2, ar_5, ar_10]
        at_most: 1

  # The paper pretrains this pair on d and q in 5-10, as the `paper` preset does. Two cores learn
  # too little there, so this takes the pair of Figure 1.
  figure_4:
    title: Figure 4, the variate bias
    sweep: *seeds
    set:
      evaluate.experiments: [unseen]
      evaluate.unseen: [[6, 2], [3, 3], [4, 3]]
    models:
      moirai:
      no_variate_bias: {model.variate_bias: false}
    claims:
      variate_bias_unseen:
        text: On unseen d and q, the error is higher without the variate bias
        source: Figure 4
        experiment: unseen
        model: no_variate_bias
        versus: [moirai]
        at_least: 1

  objective:
    title: Masked against causal, at equal FLOPs
    equal_compute: true
    models:
      moirai_causal: {model.objective: causal}
      moirai_masked: {model.objective: masked}
    claims:
      causal_wins:
        text: At equal compute, a loss at every step beats one masked step
        source: Ablation
        versus: [moirai_masked]
        at_most: 1

  heat_map:
    title: The MOIRAI of Figure 1
    set:
      evaluate.experiments: [grid]
      evaluate.grid_d: [1, 2, 3, 4, 6]
      evaluate.grid_q: [1, 2, 3, 4]

  # At the paper's d and q, a constant is within 1% of Bayes, so a short training will do.
  paper_prior:
    title: Figure 1, on the paper's own prior
    set:
      data.prior: paper
      data.d: [1, 5]
      data.q: [1, 5]
      evaluate.cells: [[3, 5], [4, 5], [5, 5]]
      stages: null
      train.epochs: 1
      data.series: 12000
    claims:
      like_descent_on_its_prior:
        text: On the paper's prior, MOIRAI forecasts as well as least squares by gradient descent
        source: Figure 1, top
        versus: [gradient_descent_50, gradient_descent_100]
        at_most: 1.05
      beats_the_mean_on_its_prior:
        text: On the paper's prior, MOIRAI beats the process mean
        source: Control
        versus: [mean]
        at_most: 1
