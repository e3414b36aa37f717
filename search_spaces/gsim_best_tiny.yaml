# The best that we found for BERT-tiny from movies to restaurants: strong pre-BERT, then heavy masks.
task: acts
data:
  train: gsim:sim-M/train
  unlabeled: gsim:sim-R/train # its labels are never read
  dev: gsim:sim-R/dev
  test: gsim:sim-R/test
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context_turns: 1
  pooling: {choice: [cls, turn_mean], default: cls}
  threshold: dev
pretrain:
  epochs: 10
  batch_size: 32
  lr: 2e-3
  mask_rate: 0.3
  objectives: {mlm: true}
train:
  epochs: 8
  evaluations: 8
  lr: {loguniform: [5e-4, 1e-3], default: 6e-4}
  losses:
    mtl: {mask_rate: 0.4}
    dal:
      guard: false
      start_after: 0
      teacher_mask_rate: {uniform: [0, 0.1], default: 0.1}
      student_mask_rate: 0.45
sweep:
  trials: 4
  stopping: {first_rung: 4} # DAL's gain comes late
  confirm: {finalists: 1, seeds: 5}
