# @package _global_
technique:
  type: spp
budget:
  rounds: 12
