tip: Rain stopped the tennis semi-final with the score at one set all.
