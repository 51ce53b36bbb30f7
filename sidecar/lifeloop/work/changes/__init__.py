"""What a todo changed in a checkout, whether that weakens its check, and whether it has landed."""
