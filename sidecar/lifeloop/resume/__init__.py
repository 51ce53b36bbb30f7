"""`resume`, which reads across the families and writes to none."""
