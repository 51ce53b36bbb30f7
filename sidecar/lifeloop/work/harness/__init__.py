"""What only harnesses call, and no hook, tool or screen: it is kept, and does not grow."""
