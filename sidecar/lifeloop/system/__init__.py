"""All that differs between platforms. No other code asks where it is running.

Each module here is one small interface. Where a platform's half of it is long, that half is in a
namesake in `posix` or `windows`, and it gives all of that file's public names.
"""
