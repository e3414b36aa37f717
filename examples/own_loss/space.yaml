# Searches a loss of your own: is BERT-tiny better with the focal loss, and with which settings?
task: acts
plugins: [focal.py]
data:
  train: train.jsonl
  dev: dev.jsonl
  test: test.jsonl
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context_turns: 1
  pooling: turn_mean
  threshold: dev
train:
  epochs: 4
  lr: 1e-3
  losses:
    focal:
      enabled: {choice: [false, true]} # the defaults train without it
      gamma: {uniform: [0.5, 4]}
      weight: {loguniform: [0.5, 8]}
sweep:
  trials: 6
  start_with: [{train.losses.focal.gamma: 2}]
  confirm: {finalists: 1, seeds: 3}
