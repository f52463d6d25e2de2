"""The processes that check, count and time, and what watches over them."""
