"""Tables to readings."""
