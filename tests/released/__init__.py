"""What each release promised. A version's folder is written once, by `record.py`."""
