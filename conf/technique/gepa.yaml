# @package _global_
technique:
  type: gepa
budget:
  # A round is one reflection, and many cost only a few calls.
  rounds: null
