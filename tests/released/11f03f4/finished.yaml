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
  lr:
    loguniform:
    - 0.003
    - 0.03
    default: 0.003
  epochs: 6
  evaluations: 3
  losses:
    dal: {}
sweep:
  confirm:
    finalists: 1
    seeds: 2
  stopping: false
  wandb: false
  trials: 3
pretrain:
  epochs: 1
  batch_size: 16
  lr: 0.001
distill:
  teachers: 2
  students:
    same: {}
    small:
      model.layers: 1
