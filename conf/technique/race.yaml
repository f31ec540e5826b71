# The search policy.
type: race
