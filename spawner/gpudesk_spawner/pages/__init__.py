"""The hub's pages that gpudesk adds or changes."""
