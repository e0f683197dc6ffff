"""The real hub, portal and worker in the test's own process, on fakes. It needs root, as the storage helper does."""
