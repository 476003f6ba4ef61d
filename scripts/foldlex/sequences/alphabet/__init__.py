"""Small alphabets that tell two sets of sequences apart, and readable rules over them.

`experiment` runs the steps: `sets`, `layout`, `indexing`, `tree` (of `patterns`) and `evaluation`
(by the `readout`). Its result is a `model.Alphabet`.
"""
