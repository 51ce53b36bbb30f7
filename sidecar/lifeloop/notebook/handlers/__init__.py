"""What each notebook method does."""
