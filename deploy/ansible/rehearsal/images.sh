# The machines' disks. They are made on the host's own CPU and network, and kept from one rehearsal to the next.
DEBIAN="apparmor btrfs-progs ca-certificates dbus initramfs-tools iproute2 libpam-systemd linux-image-cloud-amd64 netbase
    openssh-server procps python3 python3-apt systemd-sysv udev zstd"

# Writes the host's mirrors and certificates into FOLDER/root, and the environment for downloads beside it.
go_online() {
    in_trial "$1" 'print(*(f"{name}={value}" for name, value in sources.share_with_root().items()))' >"$1/online"
}
in_image() { IMAGES=$images "$here/ssh" "$@"; }

# What Debian's installer would leave, less the manuals and the boot loader.
install_debian() {
    local folder=$images/debian root=$images/debian/root
    [ "$(cat "$folder/packages" 2>/dev/null)" != "$DEBIAN" ] || return 0
    rm -rf "$images"
    mkdir -p "$folder"
    unshare --fork --mount --pid debootstrap --variant=minbase trixie "$root" \
        $(in_trial "$folder" 'print(sources.debian_mirror() or "")')
    printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,man,locale}/* >"$root/etc/dpkg/dpkg.cfg.d/rehearsal"
    mkdir -p "$root/etc/initramfs-tools/conf.d"
    printf '%s\n' MODULES=list COMPRESS=zstd COMPRESSLEVEL=1 >"$root/etc/initramfs-tools/conf.d/rehearsal"
    printf '%s\n' virtio_pci virtio_blk ext4 >"$root/etc/initramfs-tools/modules"
    go_online "$folder"
    in_image debian "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        -o Dpkg::Options::=--force-confold $(xargs <<<"$DEBIAN") && apt-get clean"
    echo "$DEBIAN" >"$folder/packages"
}

new_disk() {
    local disk=$images/$1/disk
    mkdir -p "$images/$1/root"
    mkfs.ext4 -q -F -d "$images/debian/root" "$disk.new" 12G
    mv "$disk.new" "$disk"
}

# What a site has done to a machine before it runs the playbook.
personalise() {
    local name=$1 root=$images/$1/root
    echo "$name" >"$root/etc/hostname"
    printf '127.0.0.1 localhost\n127.0.1.1 %s\n' "$name" >"$root/etc/hosts"
    echo "nameserver $gateway" >"$root/etc/resolv.conf"
    printf '[Match]\nName=eth0\n[Network]\nAddress=%s/24\nLinkLocalAddressing=no\n' "${address[$name]}" \
        >"$root/etc/systemd/network/cluster.network"
    install -D -m 600 "$REHEARSAL/key.pub" "$root/root/.ssh/authorized_keys"
    in_image "$name" 'rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id; ssh-keygen -A >/dev/null; : >/etc/machine-id
        systemctl --quiet enable systemd-networkd
        systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer e2scrub_all.timer e2scrub_reap.service'
    [[ $name != gpu* ]] || simulate_gpus "$root"
}

# Two device files that no driver answers, and the trial's stand-in for the driver's library.
simulate_gpus() {
    local gpu
    for gpu in 0 1; do
        echo "c /dev/nvidia$gpu 666 - - - 120:$gpu"
        echo "d /run/simulated-gpus/$gpu 1777"
        echo "f /run/simulated-gpus/$gpu/model - - - - 49152\\nGPU-$(cat /proc/sys/kernel/random/uuid)\\nRTX A6000 (simulated)\\n"
    done >"$1/etc/tmpfiles.d/simulated-gpus.conf"
    cp "$trial_folder/root/opt/drivers/simulated/libnvidia-ml.so.1" "$1/usr/lib/x86_64-linux-gnu/"
    install "$checkout/deploy/gpudesk_trial/guest/nvidia_smi.py" "$1/usr/bin/nvidia-smi"
}

# make_images NAME...: the playbook's tasks that download run here, as the machines will reach no registry.
make_images() {
    local name
    install_debian
    for name; do
        [ -e "$images/$name/disk" ] || new_disk "$name"
        mountpoint --quiet "$images/$name/root" || mount -o loop "$images/$name/disk" "$images/$name/root"
        go_online "$images/$name"
        personalise "$name"
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$images/$name/root/usr/sbin/policy-rc.d"
        ln -sfn "$name" "$images/${address[$name]}"
    done
    IMAGES=$images ANSIBLE_STRATEGY=linear ANSIBLE_REMOTE_TMP=/var/tmp ANSIBLE_SSH_TRANSFER_METHOD=piped \
        play --tags packages --limit "$(IFS=,; echo "$*")"
    for name; do
        # Saves minutes of emulation. Those profiles confine nothing, the roles enable MariaDB, and no public site is in reach.
        in_image "$name" 'rm /usr/sbin/policy-rc.d; apt-get clean; ldconfig; /usr/lib/systemd/systemd-update-done
            : >/etc/ca-certificates.conf
            grep -ls "flags=(unconfined)" /etc/apparmor.d/* | xargs rm -f; systemctl --quiet disable mariadb 2>/dev/null || true'
        umount "$images/$name/root"
    done
}
