"""Shell calls and their command lines. All that Lifeloop knows of a line comes from one parser."""
