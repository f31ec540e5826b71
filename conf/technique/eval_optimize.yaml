# @package _global_
technique:
  type: eval_optimize
budget:
  rounds: 3
