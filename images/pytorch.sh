# Runs inside the images pytorch and biomedical. PyPI's PyTorch brings CUDA's libraries, and the node its driver.
python3 -m venv --system-site-packages /opt/venv
export PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
# MONAI 1.6 cannot be imported with PyTorch 2.16.
pip install torch==2.14.1 torchvision==0.29.1 matplotlib tensorboard==2.22.0 wheel 'setuptools<80'
# The version that visdom.sh is for. Its setup.py needs pkg_resources, which later setuptools lack.
pip install --no-build-isolation visdom==0.2.4
python3 -c 'import torch.utils.tensorboard, torchvision, visdom'
