"""What the panel and the status bar show. A folder named "panel" would hide `gpudesk_notebook.panel()`."""
