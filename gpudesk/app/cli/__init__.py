"""The `gpudesk` command."""
