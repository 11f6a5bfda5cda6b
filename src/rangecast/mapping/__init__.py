"""Maps, made a window at a time."""
