# The score, from 0 to 100, at which the search stops. For `eval`, setting it makes a gate.
target: null
# How a score is held to the target: > or >=, also spelled gt and ge.
comparator: ">="
