#!/bin/sh
# enter.sh ROOT NETWORK COMMAND...: run in fresh namespaces, makes ROOT the root and runs COMMAND.
# NETWORK is "host" when the command shares the host's network and so needs its name service.
set -eu
cd "$1"
# A root that is made of layers has the commands that mount it beside it.
[ ! -f "$1.mounts" ] || sh -e "$1.mounts"
cd "$1"
mount --rbind . .
cd "$1"
network=$2
shift 2

mount -t proc proc proc
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs tmpfs tmp
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do cp -a "/dev/$device" dev/; done
# Apptainer mounts images through FUSE. The host's own device file may be for root alone.
mknod -m 666 dev/fuse c 10 229 || true
mkdir -m 1777 dev/shm run/lock
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

if [ "$network" = host ]; then
    for file in hosts resolv.conf; do
        touch "etc/$file"
        mount -o bind,ro "/etc/$file" "etc/$file"
    done
fi

# Not chroot: the kernel refuses user namespaces, and so containers, below one.
pivot_root . .
umount -l .
cd /
exec "$@"
