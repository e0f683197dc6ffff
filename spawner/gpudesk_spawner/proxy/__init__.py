"""configurable-http-proxy as a service of its own, so that kernels stay connected without the hub."""
