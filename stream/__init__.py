"""Representative driving cycles, with grade, from CAN logs and live buses."""
