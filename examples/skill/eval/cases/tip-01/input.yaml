tip: The city's football club won the cup final on penalties last night.
