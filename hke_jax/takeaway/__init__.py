"""A model that labels new items with no study."""
