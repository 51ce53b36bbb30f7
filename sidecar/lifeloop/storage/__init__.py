"""Files and locks. Nothing here knows what is being stored."""
