# Movies to restaurants with BERT-base: pretraining and fine-tuning losses at once. Needs a GPU.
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
pretrain: # only choices here, so that trials share their pretraining
  enabled: {choice: [false, true]}
  epochs: 10
  batch_size: 32
  objectives:
    mlm: true
    sbo: {enabled: {choice: [false, true]}}
    pmo: {enabled: {choice: [false, true]}}
  noun_phrase_ratio: {choice: [0.0, 0.8]}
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
      teacher: {choice: [self, ema]}
    mlm:
      enabled: {choice: [true, false]}
sweep:
  trials: 60
