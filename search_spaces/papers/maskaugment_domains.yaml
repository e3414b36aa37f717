# Yavuz et al. 2020, Table 1: the losses on five domain pairs, with pretrained and random weights.
# The paper tunes the learning and mask rates, and does not give the values it chose.
task: acts
data: &movies_to_restaurants
  train: gsim:sim-M/train
  unlabeled: gsim:sim-R/train
  dev: gsim:sim-R/dev
  test: {target: gsim:sim-R/test, source: gsim:sim-M/test}
model:
  encoder: google-bert/bert-base-uncased
  init: {choice: [pretrained, random]}
train:
  lr: 3e-5
  schedule: constant
  losses:
    mtl: {enabled: {choice: [false, true]}}
    dal: {enabled: {choice: [false, true]}, teacher: self, guard: false}
sweep:
  search: grid
  seeds: 3
  rows:
    GMov-GRes:
      data: *movies_to_restaurants
    GRes-GMov:
      data:
        train: gsim:sim-R/train
        unlabeled: gsim:sim-M/train
        dev: gsim:sim-M/dev
        test: {target: gsim:sim-M/test, source: gsim:sim-R/test}
    SMusic-SFlights:
      data:
        train: sgd:Music/train
        unlabeled: sgd:Flights/train
        dev: sgd:Flights/dev
        test: {target: sgd:Flights/test, source: sgd:Music/test}
    SMedia-SFlights:
      data:
        train: sgd:Media/train
        unlabeled: sgd:Flights/train
        dev: sgd:Flights/dev
        test: {target: sgd:Flights/test, source: sgd:Media/test}
    SRide-SFlights:
      data:
        train: sgd:RideSharing/train
        unlabeled: sgd:Flights/train
        dev: sgd:Flights/dev
        test: {target: sgd:Flights/test, source: sgd:RideSharing/test}
