"""Connects to a cluster of the site file. This is where the extra `kubernetes` is first needed."""

import logging
from typing import TYPE_CHECKING

from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.features.kubernetes.settings import KubernetesSite

if TYPE_CHECKING:
    from gpudesk.adapters.kubernetes.client import Client


def client_for(
    site: KubernetesSite, cluster: str, service: str, log: logging.Logger, clock: Clock = SYSTEM_CLOCK
) -> "Client":
    from gpudesk.adapters.kubernetes.client import Client

    settings = site.kubernetes[cluster]
    kubeconfig = settings.hub_kubeconfig if service == "hub" else settings.portal_kubeconfig
    return Client(site.id, settings.namespace, kubeconfig, log, clock)
