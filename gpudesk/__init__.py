"""gpudesk without JupyterHub. Imports run one way: app, features, runtime, policy, adapters, core."""
