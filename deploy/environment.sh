# Shared by try and test: installs this checkout into .venv in editable mode, and puts it on the PATH.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$checkout/.venv
constraints=$checkout/constraints.txt

fail() { echo "$*" >&2; exit 1; }

install_from_debian() {
    command -v apt-get >/dev/null || fail "This needs $*. Install that and run the command again."
    echo "... Installing $*" >&2
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"; } </dev/null >/dev/null
}

find_python() {
    for name in python3 python3.14 python3.13 python3.12 python3.11; do
        "$name" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo "$name" && return
    done
}

# ensure_environment [EXTRA]
ensure_environment() {
    [ "$(id -u)" = 0 ] || fail "The trial makes namespaces and mounts, which needs root. Run this with sudo."
    local stamp=$venv/installed-${1:-core} wanted python index
    wanted=$({ echo "$checkout"; cat "$checkout/pyproject.toml" "$constraints"; } | sha256sum)
    if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        echo "... Installing gpudesk into $venv" >&2
        if ! "$venv/bin/python" -m uv --version >/dev/null 2>&1; then
            python=$(find_python) || { install_from_debian python3-venv; python=$(find_python); } ||
                fail "gpudesk needs Python 3.11 or later with venv. Install it and run the command again."
            "$python" -m venv --clear "$venv"
            "$venv/bin/python" -m pip install -qq --constraint "$constraints" uv </dev/null >&2
        fi
        # uv reads neither pip's settings nor, unless told to, the host's certificates.
        index=${PIP_INDEX_URL:-$("$venv/bin/python" -m pip config get global.index-url 2>/dev/null || true)}
        (cd "$checkout" && UV_SYSTEM_CERTS=true "$venv/bin/python" -m uv pip install --quiet --compile-bytecode \
            ${index:+--default-index "$index"} --constraint "${constraints#"$checkout"/}" \
            --reinstall-package gpudesk --editable ".${1:+[$1]}" </dev/null >&2)
        echo "$wanted" | tee "$stamp" >"$venv/installed-core"
    fi
    export PATH=$venv/bin:$PATH
}
