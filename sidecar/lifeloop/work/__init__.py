"""Goals and todos that several agents share. A change and its receipt commit together.

Others enter through `routes`, `integrity`, `backup` and `brief`. Below those, each line imports
only from the lines under it:

    handlers        have a context, and read logs, git and files
    access, views   open transactions; turn a goal into what a reader sees
    loopx           reads LoopX's Markdown
    rules           decide what a request may change
    store           holds the tables and the queries
"""
