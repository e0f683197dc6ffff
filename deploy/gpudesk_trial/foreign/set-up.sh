# Turns the trial's root into the foreign site's. It runs in a layer, so the root itself stays as it is.

# What the other sites have left.
rm -rf /etc/gpudesk /etc/slurm /etc/sudoers.d/gpudesk* /etc/systemd/system/gpudesk-* /etc/pip.conf \
    /etc/systemd/system/fabric.service /etc/mysql/mariadb.conf.d/80-gpudesk.cnf /etc/profile.d/test-* \
    /var/lib/gpudesk /var/lib/slurm-database /var/spool/slurm /var/log/units /var/log/apache2/*
sed -i '/^gpudesk-/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow
mkdir -p /data

mkdir -p /opt/slurm/bin
mv $(dpkg --listfiles slurm-client | grep '^/usr/bin/.') /opt/slurm/bin
chown slurm /opt/slurm/etc/slurmdbd.conf
chmod 600 /opt/slurm/etc/slurmdbd.conf
for unit in slurmctld slurmdbd slurmd; do
    echo Environment=SLURM_CONF=/opt/slurm/etc/slurm.conf >>/etc/systemd/system/$unit.service
done

ln -sf /usr/share/lmod/lmod/init/profile /etc/profile.d/lmod.sh
ln -sf /usr/lib/cargo/bin/sudo /usr/bin/sudo
ln -sf /usr/lib/cargo/bin/visudo /usr/sbin/visudo
sed -i '/mail_badpass/d' /etc/sudoers
