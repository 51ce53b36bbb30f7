"""How an item's label ends in a brief that draws on an earlier session."""

OF_EARLIER_SESSION = ", earlier session"
OF_THIS_SESSION = ", this session"
