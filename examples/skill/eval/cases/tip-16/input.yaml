tip: A fossil from the quarry turns out to be an unknown dinosaur.
