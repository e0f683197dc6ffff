whatis("CUDA toolkit")
setenv("CUDA_HOME", "/opt/apps/cuda/12.4")
prepend_path("PATH", "/opt/apps/cuda/12.4/bin")
