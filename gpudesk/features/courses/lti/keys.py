"""The key with which the worker signs its requests to platforms. The hub shows its public half."""

import asyncio

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from sqlalchemy import Connection

from gpudesk.core.database import marks
from gpudesk.features.courses import kept_files
from gpudesk.runtime.worker import Worker

MARK = "lti key"


def public_key(connection: Connection) -> str:
    """In PEM. Empty until the worker has made it."""
    return str((marks.read(connection, MARK) or {}).get("public", ""))


async def key_pair(worker: Worker) -> tuple[str, str]:
    """The private and the public key, in PEM."""
    async with worker.lock(MARK):
        if not (known := await worker.db(marks.read, MARK)):
            key, pem = (
                await asyncio.to_thread(rsa.generate_private_key, 65537, 3072),
                serialization.Encoding.PEM,
            )
            private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            known = {
                "private": await asyncio.to_thread(kept_files.keep, worker.site, private),
                "public": key.public_key()
                .public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
                .decode(),
            }
            await worker.db(marks.write, MARK, known)
    return (await asyncio.to_thread(kept_files.read, worker.site, known["private"])).decode(), known["public"]
