# Small, and still long enough in each stage to be hit there.
extends: smoke
data: {series: 65536, shard_size: 2048}
train: {workers: 2, steps: 400, checkpoint_every: 40, validate_every: 200}
evaluate: {unseen: [], builtin: [], contexts: [32], series: 200}
generalization: {sizes: []}
