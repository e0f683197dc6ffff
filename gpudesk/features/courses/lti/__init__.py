"""Learning platforms, by LTI 1.3."""
