whatis("Fourier transforms")
setenv("FFTW_HOME", "/opt/apps/fftw/3.3.10")
prepend_path("LD_LIBRARY_PATH", "/opt/apps/fftw/3.3.10/lib")
