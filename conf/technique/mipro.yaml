# @package _global_
technique:
  type: mipro
budget:
  # A round scores one prompt, and technique.auto sets how many there are.
  rounds: null
