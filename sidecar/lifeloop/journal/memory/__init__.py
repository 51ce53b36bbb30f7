"""What the journal gives back: the brief, searches, pins and lists."""
