# How one output is graded. A list combines judges.
type: auto
