"""Models on the Hugging Face Hub. tsloom only reads there."""

import re

from tsloom.credentials import has_credentials
from tsloom.errors import InputError

HUB_SCHEME = "hf://"
_URI = re.compile(r"hf://(?:models/)?(?P<name>[\w.-]+/[\w.-]+)(?:@(?P<revision>[^:@]+?))?/?")


def hub_folder(uri: str, files: list[str]) -> str:
    """Where those files are in Hugging Face's cache, once they have been fetched."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if not (found := _URI.fullmatch(uri)):
        shown = "A model's URI" if has_credentials(uri) else uri
        raise InputError(f"{shown} must be hf://OWNER/NAME or hf://OWNER/NAME@REVISION.")
    disable_progress_bars()
    try:
        return str(
            snapshot_download(found["name"], revision=found["revision"], allow_patterns=files)
        )
    except Exception as error:
        reason = " ".join(line for line in str(error).splitlines()[:3] if line)[:300].rstrip(". ")
        raise InputError(
            f"Cannot get {uri}: {reason}. Check its name, and for a private model $HF_TOKEN."
        ) from error
