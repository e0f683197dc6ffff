# The rehearsal's network: a bridge with no way out, FreeIPA, a name server, and the virtual machines.
declare -A address=([head]=10.88.0.200 [gpu1]=10.88.0.201 [gpu2]=10.88.0.202 [files]=10.88.0.210)
declare -A memory_gb=([head]=4 [gpu1]=4 [gpu2]=4 [files]=1)
declare -A cpus=([head]=2 [gpu1]=2 [gpu2]=2 [files]=1)
gateway=10.88.0.1

# in_trial FOLDER CODE: the trial's Python, with FOLDER/root as its root.
in_trial() { GPUDESK_TRIAL_DIR=$1 python -c "from gpudesk_trial import freeipa, machines, sources; $2"; }
on() { "$here/ssh" "${address[$1]}" "${*:2}"; }
# A machine on the network that is not the cluster's.
outside() { nsenter --target="$(cat "$live/switch")" --net "$@"; }
on_freeipa() { nsenter --target="$(cat "$live/freeipa/pid")" --mount --net --uts --pid --ipc "$@"; }

# A copy of the trial's server with an empty directory. The trial is only read.
start_network() {
    local copy=$live/freeipa
    mkdir -p "$copy"/{upper,work,root}
    mount -t overlay overlay -o "lowerdir=$trial_folder/root,upperdir=$copy/upper,workdir=$copy/work" "$copy/root"
    ln -s "$trial_folder/snapshots" "$copy/snapshots"
    in_trial "$copy" 'freeipa.forget_everyone(); switch = machines.INTERFACE; switch.boot(); switch.plug_into(switch)
freeipa.boot(); freeipa.start()'
    in_trial "$copy" 'print(machines.INTERFACE.pid)' >"$live/switch"
    in_trial "$copy" 'print(machines.IPA.pid)' >"$copy/pid"
    outside dnsmasq --conf-file=/dev/null --pid-file= --no-resolv --no-hosts --local=/#/ \
        --host-record=ipa.cluster.test,10.88.0.2 --address="/gpu.example.test/${address[head]}"
    echo "nameserver $gateway" >"$live/resolv.conf"
}


# new_machine NAME: boots NAME from its image, which is never written to.
new_machine() {
    local folder=$live/$1
    power_off "$1"
    rm -rf "$folder"
    mkdir "$folder"
    qemu-img create -q -f qcow2 -F raw -b "$images/$1/disk" "$folder/disk"
    [ "$1" != files ] || truncate --size=20G "$folder/folders"
    power_on "$1"
}

# The CPU is emulated, so any host will do. Nehalem is the oldest model that NumPy runs on, and without
# address randomisation QEMU translates each library only once.
power_on() {
    local name=$1 folder=$live/$1 disks=()
    [ ! -e "$folder/folders" ] || disks=(-drive "file=$folder/folders,format=raw,if=virtio,cache=unsafe")
    outside sh -ec "ip link delete $name 2>/dev/null || true; ip tuntap add $name mode tap; ip link set $name master eth0 up"
    outside qemu-system-x86_64 -accel tcg -cpu Nehalem -smp "${cpus[$name]}" -m "${memory_gb[$name]}G" -nodefaults -display none \
        -kernel "$images/debian/root/vmlinuz" -initrd "$images/debian/root/initrd.img" \
        -append "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off norandmaps nowatchdog tsc=reliable init_on_alloc=0" \
        -drive "file=$folder/disk,if=virtio,cache=unsafe" "${disks[@]}" -device virtio-rng-pci \
        -netdev "tap,id=net,ifname=$name,script=no,downscript=no" \
        -device "virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:01:$(printf %02x "${address[$name]##*.}")" \
        -serial "file:$folder/console.log" -pidfile "$folder/pid" -daemonize
}

# QEMU removes that file when it ends.
is_off() { [ ! -e "$live/$1/pid" ]; }
hang_up() { "$here/ssh" -O exit "${address[$1]}" 2>/dev/null || true; }

power_off() {
    is_off "$1" || kill "$(cat "$live/$1/pid")"
    eventually "$1 is off" is_off "$1"
    hang_up "$1"
}

shut_down() {
    is_off "$1" || on "$1" systemctl poweroff || true
    hang_up "$1"
    eventually "$1 shuts down" is_off "$1"
}

until_booted() {
    local name
    for name; do
        eventually "$name answers SSH" on "$name" true
        on "$name" systemctl is-system-running --wait >/dev/null || true
    done
}
