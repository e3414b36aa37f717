"""The cost model, which `init`, `check`, `--hours` and the time left all ask.

A stage turns a `Workload` into seconds. A workload is a config with plain `sizes` and a `machine`'s
rates, so it needs no encoder. `schedule` adds jobs up, and `disk` says what they store.
"""
