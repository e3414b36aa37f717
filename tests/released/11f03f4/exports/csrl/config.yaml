# Trial 0, dev F1 77.4 (0.7744360902255639). From dialsweep export.
task: csrl
seed: 0
threads: 1
metric: f1
choose_by: dev
data:
  train: ../../data/train.jsonl
  unlabeled: ../../data/unlabeled.jsonl
  dev: ../../data/dev.jsonl
  test: ../../data/test.jsonl
model:
  encoder: ../../encoder
  init: pretrained
  layers: all
  max_length: 64
  context_turns: 1
  pooling: turn_mean
  labels: multi
  threshold: 0.3
  precision: fp32
  reject: false
pretrain:
  enabled: false
train:
  epochs: 6
  min_epoch_steps: 0
  evaluations: 3
  batch_size: 16
  micro_batch_size: 32
  lr: 0.02
  schedule: linear
  warmup: 0.0
  weight_decay: 0.01
  frozen_layers: 0
  probe: false
  target_share: 0.25
  losses:
    mtl:
      enabled: false
    dal:
      enabled: false
    mlm:
      enabled: false
