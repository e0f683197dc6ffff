"""The server runs a notebook's cells and keeps their outputs, so that neither needs an open tab."""
