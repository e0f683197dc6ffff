# Runs inside the images pytorch and biomedical. PyPI's PyTorch brings CUDA's libraries, and the node its driver.
python3 -m venv --system-site-packages /opt/venv
export PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
pip install torch torchvision
pip install matplotlib tensorboard wheel 'setuptools<80'
# visdom's setup.py needs pkg_resources, which later setuptools lack.
pip install --no-build-isolation visdom
