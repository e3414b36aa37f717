# The quick start: BERT-tiny on a small synthetic corpus, from cinema to restaurant dialogues.
task: acts
choose_by: target
folds: 3
data:
  train: cinema.train.jsonl
  target: restaurant.dev.jsonl
  unlabeled: restaurant.unlabeled.jsonl
  test: restaurant.test.jsonl
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context: pooled
  context_turns: 1
  pooling: turn_mean
pretrain:
  max_steps: 20
  batch_size: 16
  lr: 5e-4
  objectives: {mlm: {softmax: corpus}}
  noun_phrase_ratio: {choice: [0, 0.8], default: 0}
train: {epochs: 8, lr: 1e-3, head_lr: 5e-3, warmup: 0.1}
adapt:
  steps: 120
  averaged_runs: 3
  lr: {loguniform: [3e-4, 3e-3], default: 1e-3}
  target_share: {uniform: [0.3, 0.8], default: 0.5}
  losses:
    mtl:
      enabled: {choice: [true, false], default: true}
      mask_rate: {uniform: [0.05, 0.3], default: 0.15}
    dal:
      enabled: {choice: [true, false]}
      teacher_mask_rate: {uniform: [0, 0.1], default: 0.05}
      student_mask_rate: {uniform: [0.15, 0.5], default: 0.3}
sweep:
  trials: 6
  confirm: false
