"""How users arrive, change and choose, and what services remember and overrule."""
