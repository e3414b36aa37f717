task: slu
threads: 1
data:
  train: data/intents.csv
  test: data/intents.test.csv
model:
  encoder: ./encoder
  max_length: 64
  context_turns: 0
  precision: fp32
  pooling: turn_mean
  threshold: 0.3
  labels: single
train:
  lr:
    choice:
    - 0.02
    - 0.003
    default: 0.02
  epochs: 6
  evaluations: 3
sweep:
  confirm: false
  stopping: false
  wandb: false
  trials: 2
