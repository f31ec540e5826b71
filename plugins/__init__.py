"""The built-in plugins, installed as apo.plugins and registered by entry point like any other."""
