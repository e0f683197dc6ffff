# The rehearsal's steps. Each can be run again after it has failed.
STEPS=(images network boot first_run second_run people notebook course image doctor closed_doors killed_services reboot restore)
MACHINES=(files head gpu1)
UNITS="gpudesk-proxy gpudesk-hub gpudesk-portal gpudesk-worker"
export GPUDESK_SITE=$live/site.toml ANSIBLE_SSH_EXECUTABLE=$here/ssh ANSIBLE_REMOTE_USER=root
export ANSIBLE_DISPLAY_SKIPPED_HOSTS=false ANSIBLE_TIMEOUT=600
# Mitogen keeps one Python on each machine. A new one for each task takes 6 s of emulation.
export ANSIBLE_STRATEGY=${ANSIBLE_STRATEGY:-mitogen_linear} ANSIBLE_STRATEGY_PLUGINS=$mitogen/ansible_mitogen/plugins/strategy

passed() { echo "PASSED: $*"; }
expect() { [ "$2" = "$3" ] || fail "FAILED: $1: wanted '$2', got '$3'"; passed "$1"; }
eventually() {
    local end=$((SECONDS + 1200))
    until "${@:2}" &>/dev/null; do
        [ $SECONDS -lt $end ] || fail "FAILED: $1"
        sleep 5
    done
}
play() { ansible-playbook site.yml --extra-vars "@$live/password.yml" "$@" </dev/null 2>&1 | tee "$live/play.log"; }
as_user() { on head "cd /; setpriv --reuid=$1 --regid=$1 --init-groups ${*:2}"; }
ipa() { on_freeipa sh -c 'klist -s || kinit admin <&3 >/dev/null; ipa "$@"' ipa "$@" 3<"$trial_folder/freeipa-admin-password"; }
# visit FUNCTION: runs one of visits.py's, on a machine outside the cluster.
visit() {
    ADMIN_TOKEN=$(on head cat /var/lib/gpudesk/hub/admin-token) PYTHONPATH=$checkout/tests \
        outside unshare --mount sh -c 'mount --bind "$0" /etc/resolv.conf && exec "$@"' "$live/resolv.conf" \
        python "$here/visits.py" "$@"
}
hub_answers() { outside curl --silent --fail --insecure --noproxy '*' --max-time 60 "https://${address[head]}/hub/health"; }
no_unit_has_failed() {
    expect "no unit has failed" "" "$(for name in "${MACHINES[@]}"; do on "$name" systemctl --failed --no-legend; done)"
}
copy_certificate() { tar -C "$live" -c tls.crt tls.key | on head "mkdir -p /etc/gpudesk; tar -C /etc/gpudesk -x"; }

images() { make_images "${MACHINES[@]}"; }

network() {
    start_network
    openssl req -x509 -newkey rsa:2048 -nodes -days 90 -keyout "$live/tls.key" -out "$live/tls.crt" \
        -subj /CN=gpu.example.test -addext 'subjectAltName=DNS:gpu.example.test,DNS:*.gpu.example.test' 2>/dev/null
}

boot() {
    local name
    for name in "${MACHINES[@]}"; do new_machine "$name"; done
    until_booted "${MACHINES[@]}"
    on files 'set -e; mkfs.btrfs --quiet /dev/vdb; mount /dev/vdb /mnt
        for name in home data; do
            btrfs --quiet subvolume create /mnt/$name
            echo "/dev/vdb /$name btrfs subvol=$name,X-mount.mkdir 0 0" >>/etc/fstab
        done
        umount /mnt; systemctl daemon-reload; mount --all'
    copy_certificate
    expect "the node has cgroup v2 and AppArmor" "cgroup2fs Yes" "$(on gpu1 'stat -f -c %T /sys/fs/cgroup; aa-enabled' | xargs)"
    expect "no machine has a way out" "" "$(outside ip route show default; on head ip route show default)"
}

first_run() {
    play
    no_unit_has_failed
    expect "root on the hub's machine is squashed" "nfs4 refused nfs4 refused" \
        "$(on head 'for folder in /home /data; do findmnt -no FSTYPE $folder; touch $folder/x 2>/dev/null || echo refused; done' | xargs)"
}

second_run() {
    play
    expect "another run changes nothing" "" "$(grep 'changed=[1-9]' "$live/play.log")"
}

people() {
    local person
    for person in student:students instructor:instructors operator1:gpudesk-admins; do
        set -- "${person%:*}" "${person#*:}"
        ipa user-show "$1" &>/dev/null && continue
        ipa user-add "$1" --first=A --last="$1" --shell=/bin/bash --password <<<"password of $1" >/dev/null
        ipa user-mod "$1" --password-expiration=20991231000000Z >/dev/null
        ipa group-add-member "$2" --users="$1" >/dev/null
    done
    eventually "the worker makes a home with its quota" on files "btrfs qgroup show -r --raw /home | grep 1073741824"
    eventually "the worker adds both to Slurm" on head "sacctmgr --noheader show user student,instructor | grep -c . | grep -x 2"
    passed "the worker made a home with its quota, on the file server"
}

notebook() { visit notebook; }

course() {
    on head "gpudesk course list | grep -q ml" ||
        on head gpudesk course create ml --owner instructor --last-day "$(date -d '3 weeks' +%F)" --profiles a6000 --gpu-hours 4
    on head "printf 'login\nstudent\n' >/tmp/class.csv; gpudesk course roster ml /tmp/class.csv --confirm"
    as_user instructor "sh -c 'mkdir -p \$0 && echo 7 >\$0/number' /data/courses/ml/material/numbers"
    visit course
}

image() {
    on head "cat >/var/tmp/base.sif" <"$trial_folder/root/opt/gpudesk/images/base.sif"
    on head "test -d /data/images/base || gpudesk image import base /var/tmp/base.sif"
    visit image
}

doctor() {
    visit stop
    on head gpudesk doctor --as student --json >"$live/doctor.json" || true
    expect "doctor finds nothing" "" "$(python -c 'import json, sys
for check in json.load(sys.stdin)["checks"]:
    if check["status"] != "ok":
        print(check)' <"$live/doctor.json")"
}

closed_doors() {
    local port open=
    for port in $(on head ss --no-header --listening --tcp --numeric | awk '{sub(/.*:/, "", $4); print $4}' | sort -nu); do
        outside timeout 3 bash -c "</dev/tcp/${address[head]}/$port" 2>/dev/null && open="$open $port"
    done
    expect "the ports open to a machine outside the cluster" " 22 443" "$open"
    expect "the node refuses a student's SSH" "denyusers *" "$(on gpu1 sshd -T -C user=student | grep denyusers)"
}

killed_services() {
    visit remember
    on head systemctl kill --signal=KILL $UNITS
    eventually "the hub comes back" hub_answers
    expect "each killed service is back" "active active active active" "$(on head systemctl is-active $UNITS | xargs)"
    visit recall
}

# All at once, as after a power cut: no machine can count on another being up.
reboot() {
    local name
    for name in gpu1 head files; do shut_down "$name"; done
    for name in gpu1 head files; do power_on "$name"; done
    until_booted "${MACHINES[@]}"
    eventually "the hub comes back" hub_answers
    no_unit_has_failed
    visit nothing_is_lost
}

restore() {
    if [ ! -e "$live/backup.zip" ]; then
        visit stop
        on head 'cat "$(gpudesk backup /var/backups)"' >"$live/backup.new"
        mv "$live/backup.new" "$live/backup.zip"
        new_machine head
        until_booted head
        # The image's key is the old machine's.
        on head "mungekey --force && chown munge: /etc/munge/munge.key && systemctl restart munge"
    fi
    copy_certificate
    on head "cat >/root/backup.zip" <"$live/backup.zip"
    play --extra-vars restore=/root/backup.zip
    no_unit_has_failed
    visit nothing_is_lost
}

# The steps below are run by name.

# Gives the machines this checkout's code, faster than the playbook would.
push() {
    local name code=$live/freeipa/root/code packages=/opt/gpudesk/lib/python3.13/site-packages
    rm -rf "$code"
    mkdir "$code"
    cp -rL "$checkout"/{gpudesk,deploy/gpudesk_trial,spawner/gpudesk_spawner,extensions/gpudesk_{portal,notebook}} "$code"
    on_freeipa python3 -m compileall -fq -s /code -p $packages /code
    for name in head gpu1; do tar -C "$code" --exclude='*.cpython-31[!3]*' -c . | on $name tar -C $packages -x; done
    on head systemctl try-restart "gpudesk-*"
}

add_and_remove_a_node() {
    local job
    sed -n "/^\[nodes.gpu1/,/^$/{s/gpu1/gpu2/; s/${address[gpu1]}/${address[gpu2]}/; p}" "$here/site.toml" |
        cat "$here/site.toml" - >"$GPUDESK_SITE"
    power_off gpu2
    make_images gpu2
    new_machine gpu2
    until_booted gpu2
    play
    job=$(as_user student sbatch --parsable -o /dev/null -w gpu2 --gres=gpu:a6000:1 --mem=100 --time=60 --wrap "'sleep 1h'")
    eventually "a job runs on the added node" on head "squeue --noheader --states=running --jobs=$job | grep ."
    cp "$here/site.toml" "$GPUDESK_SITE"
    play || true
    expect "a node with a job is kept" 1 "$(grep -c -m1 "still runs $job" "$live/play.log")"
    on head scancel "$job"
    eventually "the job ends" on head "! squeue --noheader --jobs=$job | grep ."
    play
    expect "the node has left Slurm" gpu1 "$(on head sinfo --noheader --Node --format=%N | xargs)"
    expect "the node has left the firewall" "" "$(on head nft list ruleset | grep "${address[gpu2]}")"
}
