# @package _global_
technique:
  type: simba
budget:
  # Upstream's max_steps.
  rounds: 8
