"""The project that a call is about: its folders, and what git says of them."""
