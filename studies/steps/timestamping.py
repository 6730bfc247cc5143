"""RFC 3161 timestamps of a receipt's digest. Only that digest is sent, and only to an authority that the user names."""

import base64
import http.client
import urllib.request
from pathlib import Path

from cryptography import x509
from rfc3161_client import HashAlgorithm, TimestampRequestBuilder, TimeStampResponse, VerifierBuilder
from rfc3161_client import VerificationError as NotVerified
from rfc3161_client import decode_timestamp_response as decode

from prespec_core.errors import InputError, Refusal, VerificationError
from studies.files import read_text
from studies.record.events import Timestamped
from studies.record.ledger import damaged
from studies.study import Study

SECONDS_TO_WAIT = 20
LARGEST_RESPONSE = 1_000_000


def _vouched_time(response: TimeStampResponse, digest: str) -> str:
    if response.status != 0:
        raise ValueError("it did not grant the request")
    if response.tst_info.message_imprint.message.hex() != digest:
        raise ValueError("its answer is for something else")
    return response.tst_info.gen_time.strftime("%Y-%m-%dT%H:%M:%SZ")


def timestamp_freeze(study: Study, authority: str) -> None:
    version = study.current
    receipt = version.receipt
    assert receipt
    if any(stamp.event.authority == authority for stamp in version.timestamps):
        return
    if version.unlocked:
        raise Refusal("The outcomes are open, so a timestamp could no longer show that the freeze came first.")
    query = TimestampRequestBuilder().data(receipt.canonical).hash_algorithm(HashAlgorithm.SHA256).build()
    try:
        if not authority.startswith(("http://", "https://")):
            raise ValueError("its address must start with https:// or http://")
        request = urllib.request.Request(authority, query.as_bytes(), {"Content-Type": "application/timestamp-query"})
        with urllib.request.urlopen(request, timeout=SECONDS_TO_WAIT) as answer:
            raw = answer.read(LARGEST_RESPONSE)
        response = decode(raw)
        time = _vouched_time(response, receipt.digest)
        if response.tst_info.nonce != query.nonce:
            raise ValueError("its answer is to another request")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"The study is frozen, but {authority} gave no timestamp: {error}. Check the address, and run the "
            "command again."
        ) from None
    study.record([Timestamped(authority=authority, time=time, response=base64.b64encode(raw).decode())])


def check_timestamps(study: Study, certificates: Path | None) -> int:
    """Without the authority's certificates, only that each timestamp is for its receipt. Returns how many there are."""
    stamps = [(stamp, version.receipt) for version in study.history.versions for stamp in version.timestamps]
    try:
        roots = x509.load_pem_x509_certificates(read_text(certificates, "certificate").encode()) if certificates else []
    except ValueError:
        raise InputError(f"{certificates} holds no PEM certificate. Get the authority's own.") from None
    if roots and not stamps:
        raise VerificationError(f"The study `{study.name}` has no timestamp to check against {certificates}.")
    for stamp, receipt in stamps:
        assert receipt
        what = f"the timestamp in entry {stamp.entry.position}"
        try:
            response = decode(base64.b64decode(stamp.event.response))
            if _vouched_time(response, receipt.digest) != stamp.event.time:
                raise ValueError("it gives another time")
            if roots:
                VerifierBuilder(roots=roots).build().verify(response, bytes.fromhex(receipt.digest))
        except ValueError as error:
            raise damaged(f"{what} does not hold ({error})") from None
        except NotVerified as error:
            raise VerificationError(f"{certificates} does not vouch for {what}: {error}.") from None
    return len(stamps)
