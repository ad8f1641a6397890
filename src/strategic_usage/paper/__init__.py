"""The paper's experiments as ordinary markets, and the values expected of them."""
