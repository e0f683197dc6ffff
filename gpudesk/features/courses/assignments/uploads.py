"""From what an instructor has chosen in the browser to an assignment's files."""

from collections.abc import Sequence

from gpudesk.features.courses import bundles


def bundle_of(uploads: Sequence[tuple[str, bytes]]) -> bytes:
    """Several files as they are, or what one zip holds, without a folder that all of it is in."""
    if len(uploads) == 1 and uploads[0][0].lower().endswith(".zip"):
        files = bundles.unpack(uploads[0][1])
        while all("/" in path for path in files) and len({path.partition("/")[0] for path in files}) == 1:
            files = {path.partition("/")[2]: content for path, content in files.items()}
    else:
        shown = [(name, content) for name, content in uploads if not bundles.is_left_out(name)]
        bundles.check((name, len(content)) for name, content in shown)
        files = dict(shown)
    return bundles.pack(files)
