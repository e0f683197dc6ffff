"""The manual: the pages that the hub serves under Help, and the page that is made from the code."""
