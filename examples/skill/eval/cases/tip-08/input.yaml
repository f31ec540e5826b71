tip: Biologists have described a new species of frog from the marshes.
