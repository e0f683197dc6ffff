"""The one service that changes Slurm, FreeIPA and folders. It listens on no port, and checks every request."""
