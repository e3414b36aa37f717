# Dialogue acts from movies to restaurants with BERT-base and the paper's ranges. Needs a GPU.
task: acts
data:
  train: gsim:sim-M/train
  unlabeled: gsim:sim-R/train # its labels are never read
  dev: gsim:sim-R/dev
  test: gsim:sim-R/test
model:
  encoder: google-bert/bert-base-uncased
  context_turns: {choice: [1, 3, all], default: all}
  pooling: {choice: [cls, turn_mean], default: cls}
train:
  lr: {loguniform: [1e-5, 5e-5], default: 3e-5}
  losses:
    mtl:
      enabled: {choice: [true, false]}
      mask_rate: {uniform: [0.05, 0.3], default: 0.15}
    dal:
      enabled: {choice: [true, false]}
      teacher_mask_rate: {uniform: [0.0, 0.1], default: 0.05}
      student_mask_rate: {uniform: [0.1, 0.5], default: 0.3}
    mlm:
      enabled: {choice: [true, false]}
sweep:
  trials: 40
