# A search of 24 learning rates and widths, which stops the poor ones early.
# `studies.rates.search.prune=0` trains them all to the end.
data: {series: 32768, validation_series: 1024, d: [1, 2], q: [1, 2]}
model: {layers: 2, heads: 2, history: 4, rotary_base: 100}
train: {steps: 480, batch_size: 32, context: 32, validate_every: 480}
evaluate: {experiments: [context], series: 200, contexts: [32]}

studies:
  rates:
    title: Learning rate and width
    sweep:
      train.learning_rate: [1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2]
      model.width: [8, 16, 32, 48]
    search: {prune: 4}
