# The quick start: BERT-tiny on a small synthetic corpus, from cinema to restaurant dialogues.
task: acts
data:
  train: cinema.train.jsonl
  unlabeled: restaurant.unlabeled.jsonl
  dev: restaurant.dev.jsonl
  test: restaurant.test.jsonl
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  context_turns: 1
  pooling: {choice: [cls, turn_mean], default: cls}
train:
  epochs: 4
  lr: {loguniform: [3e-4, 3e-3], default: 1e-3}
  losses:
    mtl:
      enabled: {choice: [true, false]}
      mask_rate: {uniform: [0.05, 0.3], default: 0.15}
    dal:
      enabled: {choice: [true, false]}
      student_mask_rate: {uniform: [0.1, 0.5], default: 0.3}
distill:
  teachers: 3
  students: {same: {}}
sweep:
  trials: 10
  confirm: {finalists: 2, seeds: 3}
