"""`gpudesk site kubernetes`"""

import json
from typing import Annotated

import typer

from gpudesk.core.cli_options import SiteArgument, site_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import suggest
from gpudesk.features.kubernetes.manifest import manifest
from gpudesk.features.kubernetes.settings import KubernetesSite

app = typer.Typer()


@app.command()
def kubernetes(
    context: typer.Context,
    cluster: Annotated[str, typer.Argument(help="The cluster's name in the site file.")],
    site: SiteArgument = None,
) -> None:
    """Print what a Kubernetes cluster needs, for `kubectl apply -f -`."""
    loaded = site_of(context, site, KubernetesSite)
    if cluster not in loaded.kubernetes:
        raise Refusal(f"There is no [kubernetes.{cluster}].", suggest(cluster, loaded.kubernetes))
    print(json.dumps(manifest(loaded, cluster), indent=2))
