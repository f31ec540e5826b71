tip: The basketball team has signed a new coach after nine straight losses.
