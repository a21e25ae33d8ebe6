"""One module for each way of storing labels. Each yields pages, and a problem for what it cannot parse."""
