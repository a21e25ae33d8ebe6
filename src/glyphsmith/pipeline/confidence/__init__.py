"""How sure a reading is, and why it is not."""
