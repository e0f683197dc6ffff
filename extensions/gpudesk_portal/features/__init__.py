"""Each feature's pages. Its `Feature` names the module's `routes`."""
