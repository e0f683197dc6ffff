"""What each machine knows of the others: their names, whom it lets in, and whom it serves files."""

from gpudesk.app.machines.ansible_inventory import file_server_of, install_of, machines_of
from gpudesk.app.site import Site
from gpudesk.core.config_files import HEADER, File, Files

FIREWALL = """\
# Declared before it is deleted, so that loading works the first time too. Other tables are left alone.
table inet gpudesk
delete table inet gpudesk

table inet gpudesk {{
    chain input {{
        type filter hook input priority filter; policy drop;
        ct state established,related accept
        iifname "lo" accept
        iifname "{private_interface}" ip saddr {{ {addresses} }} accept
        tcp dport {{ {ports} }} accept
        # IPv6 finds its neighbours and its address with these.
        meta l4proto {{ icmp, ipv6-icmp }} accept
        ip6 saddr fe80::/10 udp dport 546 accept
    }}
}}
"""


def network_files(site: Site) -> Files:
    hosts = "".join(f"{one.address} {one.full_name} {one.name}\n" for one in machines_of(site))
    return {
        "/etc/hosts.gpudesk": File(hosts),
        "/etc/nftables.conf": File(HEADER + _firewall(site)),
        "/etc/exports.d/gpudesk.exports": File(HEADER + _exports(site)),
    }


def _firewall(site: Site) -> str:
    install = install_of(site)
    return FIREWALL.format(
        private_interface=install.private_interface,
        addresses=", ".join(one.address for one in machines_of(site)[1:]),
        ports=f"{install.ssh_port}, {site.hub.listen.rpartition(':')[2]}",
    )


def _exports(site: Site) -> str:
    others = (one for one in machines_of(site) if one != file_server_of(site))
    clients = " ".join(f"{one.address}(rw,sync,no_subtree_check,root_squash)" for one in others)
    return "".join(f'"{folder}" {clients}\n' for folder in (site.storage.homes, site.storage.shared))
