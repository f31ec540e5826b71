"""A run as a page, and the words that the page and the terminal share."""
