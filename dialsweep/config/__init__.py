"""The one schema of configs and spaces, put together from its parts."""
