# @package _global_
technique:
  type: copro
budget:
  # Upstream's depth.
  rounds: 3
