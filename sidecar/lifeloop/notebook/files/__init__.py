"""One module for each kind of file in a notebook's folder."""
