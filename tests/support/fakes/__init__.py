"""Stand-ins for the systems around gpudesk. tests/contract holds them to the real ones."""
