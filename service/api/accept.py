"""Choosing a media type by the `Accept` header (RFC 9110, section 12.5.1)."""

import re
from functools import lru_cache

_QUALITY = re.compile(r";\s*q\s*=\s*(\d+\.?\d*|\.\d+)")


@lru_cache(maxsize=16)
def preferred(accept: bytes, offers: tuple[str, ...]) -> str:
    """The offer of the highest quality; among equals the one named most exactly, then earliest; or else the first."""
    entries = accept.decode("latin-1").lower().split(",")

    def rank(offer: str) -> tuple[float, int, int]:
        for vagueness, pattern in enumerate((offer, offer.partition("/")[0] + "/*", "*/*")):
            for place, entry in enumerate(entries):
                if entry.partition(";")[0].strip() == pattern:
                    quality = float(given[1]) if (given := _QUALITY.search(entry)) else 1.0
                    return (quality, -vagueness, -place) if quality else (0, 0, 0)
        return 0, 0, 0

    return max(offers, key=rank)
