"""Host Python: the strategies and allocators that have names, and the builds made from them."""
