# Theorem 4.4's other two quantities, at fixed n: the series' length, and their dependence.
extends: generalization

data:
  series: 64

train:
  windows: 32
  epochs: 8

generalization:
  test_series: 2000

sweep:
  data.series: null

claims: null

studies:
  length:
    title: Longer series, with as many windows
    # Every length gives the same number of windows, which overlap less, and has one test set.
    sweep:
      data.length: [64, 128, 256, 512, 1056]
    claims:
      rate_in_length:
        text: Excess risk above its floor falls at least as fast as 1 / sqrt(T)
        source: Theorem 4.4
        experiment: generalization
        metric: slope
        at_most: -0.5

  windows:
    title: More windows of the same series, in as many steps
    set:
      data.length: 256
    sweep:
      train: [{windows: 8, epochs: 32}, {windows: 32, epochs: 8}, {windows: 128, epochs: 2}]

  dependence:
    title: Stronger dependence
    set:
      data.length: 256
    sweep:
      data:
        - {scale: 0.01, require: alpha_log_steps}  # every series meets the theorem's hypothesis
        - {scale: 0.1, require: contraction}
        - {scale: 0.3, require: contraction}
        - {scale: 1, require: contraction}
        - {scale: 2, require: none}
    claims:
      near_bayes_at_any_dependence:
        text: The network's MSE is within 10% of the best that it could have
        source: Control
        experiment: generalization
        versus: [blind_bayes]
        at_most: 1.1

  seasons:
    title: Series that meet the hypothesis, about a season and a trend
    set:
      data.families: [seasonal_field]
      data.require: alpha_log_steps
      train.epochs: 16
      evaluate.experiments: [families]
      evaluate.series: 4000
    sweep:
      data.series: [16, 256, 4096]
    claims:
      learns_the_season:
        text: Under the theorem's hypothesis, the pretrained model beats the mean and persistence
        source: Remark 4.3
        experiment: families
        versus: [mean, persistence]
        at_most: 1
