task: slu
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
  lr:
    choice:
    - 0.02
    - 0.003
    default: 0.02
  epochs: 6
  evaluations: 3
  losses:
    mtl: {}
sweep:
  confirm: false
  stopping: false
  wandb: false
  trials: 2
  max_concurrent: 1
