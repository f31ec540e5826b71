"""From defaults, a project file and overrides to frozen settings."""
