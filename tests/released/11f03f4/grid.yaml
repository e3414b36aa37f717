task: acts
threads: 1
data:
  train: data/train.jsonl
  unlabeled: data/unlabeled.jsonl
  dev: data/dev.jsonl
  test: data/test.jsonl
model:
  encoder: ./encoder
  max_length: 64
  context_turns: 1
  precision: fp32
  pooling: turn_mean
  threshold: 0.3
train:
  lr: 0.02
  epochs: 6
  evaluations: 3
sweep:
  confirm: false
  stopping: false
  wandb: false
  search: grid
  rows:
    all: {}
    few:
      data.max_train_dialogues: 4
  seeds: 2
