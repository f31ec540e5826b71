tip: Astronomers at the university have found a planet orbiting two stars.
