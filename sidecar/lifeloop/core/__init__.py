"""What every handler is written against: its context, its route, the clock and paging."""
