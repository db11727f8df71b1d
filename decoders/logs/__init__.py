"""CAN logs to frames."""
