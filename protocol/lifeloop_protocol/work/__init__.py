"""Goals and todos that several agents share."""
