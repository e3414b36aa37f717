# Dialogue acts from movies to restaurants with BERT-tiny: a sweep for two CPU cores.
task: acts
data:
  train: gsim:sim-M/train
  unlabeled: gsim:sim-R/train # its labels are never read
  dev: gsim:sim-R/dev
  test: gsim:sim-R/test
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context_turns: {choice: [1, 2, 3], default: 1}
  pooling: {choice: [cls, turn_mean], default: turn_mean}
train:
  lr: {loguniform: [1e-4, 1e-3], default: 3e-4}
  losses:
    mtl:
      enabled: {choice: [true, false]}
      mask_rate: {uniform: [0.05, 0.4], default: 0.15}
    dal:
      guard: false
      enabled: {choice: [true, false]}
      teacher_mask_rate: {uniform: [0.0, 0.1], default: 0.05}
      student_mask_rate: {uniform: [0.1, 0.5], default: 0.3}
    mlm:
      enabled: {choice: [true, false]}
sweep:
  trials: 16
  confirm: {finalists: 2, seeds: 4}
