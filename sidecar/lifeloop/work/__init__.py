"""Goals and todos that several agents share. A change and its receipt commit together."""
