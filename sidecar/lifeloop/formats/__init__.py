"""Text formats that several parts read or write. Text goes in, and values come out."""
