"""What the tests share. Nothing here fakes the product."""
