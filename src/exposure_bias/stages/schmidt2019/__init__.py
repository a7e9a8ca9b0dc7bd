"""All that belongs to Schmidt's paper alone: his published numbers, his claims and his figures."""
