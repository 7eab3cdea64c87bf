"""moto's S3 server on loopback, made as strict as Amazon's where moto is lenient.

A bucket whose name starts with `far-` is in another region, and redirects requests that are signed
for the wrong one. In one that starts with `strict-`, a request copies `LARGEST_COPY` bytes at most,
where Amazon allows 5 GiB, and an object that starts with `UNCOPYABLE` is not copied at all.
"""

import contextlib
import json
import os
import sys
import urllib.request
from collections import Counter

import pytest
from helpers import free_port, serving

FAR_REGION = "eu-west-2"
LARGEST_COPY = 2**16
UNCOPYABLE = b"uncopyable"


@contextlib.contextmanager
def mock_s3():
    port = free_port()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("S3_UPLOAD_PART_MIN_SIZE", str(LARGEST_COPY))
        with serving([sys.executable, __file__, str(port)], port):
            yield new_bucket("bucket")


def ask(path, method="GET"):
    request = urllib.request.Request(f"{os.environ['AWS_ENDPOINT_URL']}/{path}", method=method)
    with urllib.request.urlopen(request) as response:
        return response.read()


def new_bucket(name):
    name += "-" + os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]  # clients are cached by name
    ask(name, "PUT")
    return f"s3://{name}"


def traffic(key="dummy", *directions):
    """Return the bytes `sent` and `fetched` so far with an access key, not counting headers."""
    moved = json.loads(ask("_traffic"))
    return sum(moved.get(f"{key} {one}", 0) for one in directions or ("sent", "fetched"))


def serve(port):
    from moto.server import create_backend_app
    from werkzeug import Client, Request, Response, run_simple

    moto, moved = create_backend_app("s3"), Counter()

    def refusal(status, code, **headers):
        return Response(f"<Error><Code>{code}</Code><Message/></Error>", status, headers)

    @Request.application
    def strictly(request):
        if request.path == "/_traffic":
            return Response(json.dumps(moved))
        signature = request.headers.get("Authorization")
        is_far = request.path.startswith("/far-")
        region = {"x-amz-bucket-region": FAR_REGION} if is_far else {}
        if is_far and signature and f"/{FAR_REGION}/" not in signature:
            return refusal(301, "PermanentRedirect", **region)
        source = request.headers.get("x-amz-copy-source")
        if source and request.path.startswith("/strict-"):
            headers = {"Authorization": signature}
            if span := request.headers.get("x-amz-copy-source-range"):
                headers["Range"] = span
            copied = Client(moto).get(f"/{source.lstrip('/')}", headers=headers).data
            if len(copied) > LARGEST_COPY:
                return refusal(400, "InvalidRequest")
            if copied.startswith(UNCOPYABLE):
                return refusal(403, "AccessDenied")
        response = Response.from_app(moto, request.environ, buffered=True)
        response.headers.update(region)
        key = (signature or "").partition("Credential=")[2].partition("/")[0]
        moved.update(
            {f"{key} sent": request.content_length or 0, f"{key} fetched": len(response.data)}
        )
        return response

    run_simple("127.0.0.1", port, strictly, threaded=True)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
