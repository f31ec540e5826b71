# @package _global_
technique:
  type: evoprompt
budget:
  # Generations, the first population included.
  rounds: 10
