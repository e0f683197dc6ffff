# debian.sh [PACKAGES [SCRIPT]], from a recipe's %setup: Debian 13 with a Python kernel, from the machine's own mirror.
# PACKAGES are further Debian packages, separated by commas. SCRIPT then runs inside, where %post would.
set -eu
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep ^http | sort | head -n 1)
# They may hold a proxy's password, so the last hook takes them out of the image.
settings=$(mktemp)
trap 'rm -f "$settings"' EXIT
apt-config dump --no-empty Acquire::http Acquire::https Acquire::Check-Valid-Until Acquire::Check-Date >"$settings"
# The script's downloads trust what this machine trusts. mmdebstrap empties /tmp at the end.
export SCRIPT="export SSL_CERT_FILE=/tmp/trusted.crt PIP_CERT=/tmp/trusted.crt REQUESTS_CA_BUNDLE=/tmp/trusted.crt HOME=/tmp
${2:-}"
# Python is compiled once at the end, on every core, and not package by package.
mmdebstrap --variant=apt --skip=check/empty,output/dev --aptopt="$settings" \
    --include="python3-ipykernel,python3-ipywidgets,python3-numpy,python3-pip,ca-certificates${1:+,$1}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-include=/usr/share/doc/*/copyright' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt=force-unsafe-io --aptopt='DPkg::Path "/usr/local/bin:/usr/sbin:/usr/bin"' \
    --essential-hook='ln -s /bin/true "$1/usr/local/bin/py3compile"' \
    --customize-hook='cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$1/tmp/trusted.crt"' \
    --customize-hook='cat /etc/resolv.conf >"$1/etc/resolv.conf"' \
    --customize-hook='chroot "$1" env -u TMPDIR sh -ec "$SCRIPT" && : >"$1/etc/resolv.conf"' \
    --customize-hook='chroot "$1" /usr/bin/python3 -m compileall -q -j 0 -x /tests/ /usr/lib/python3 /usr/lib/python3.13' \
    --customize-hook='rm "$1/usr/local/bin/py3compile" "$1/etc/apt/apt.conf.d/99mmdebstrap"' \
    trixie "$APPTAINER_ROOTFS" $mirror
