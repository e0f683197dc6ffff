"""Who starts and stops the instances: the site's own commands, or EC2."""

from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.providers.base import Provider
from gpudesk.features.cloud.providers.commands import CommandProvider
from gpudesk.features.cloud.settings import CloudSite


def provider_for(site: CloudSite) -> Provider:
    assert site.burst
    if site.burst.commands:
        return CommandProvider(site.burst.commands, site.burst.boot_minutes * 60)
    try:
        from gpudesk.features.cloud.providers.ec2 import Ec2Provider
    except ImportError:
        raise Refusal("[burst.ec2] needs boto3.", "Install gpudesk with its extra ec2.") from None
    return Ec2Provider(site.id, site.burst)
