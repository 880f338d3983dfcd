"""Finished page content as JSON, cached for all sessions."""

import json
import threading
from collections.abc import Callable, Hashable, Mapping

from cachetools import LRUCache

from prsgd_ui.page_model.content import PageContent
from prsgd_ui.page_model.packed_json import pack_json

_MAX_CHARACTERS = 5_000_000
_cache_lock = threading.Lock()
# Previews are built one set at a time, or they would hold the GIL for most of every session's time.
_preview_build_lock = threading.Lock()
# Separate caches, so that previews, which are several times as large, never evict content.
_content_cache: LRUCache[Hashable, str] = LRUCache(_MAX_CHARACTERS, getsizeof=len)
_preview_cache: LRUCache[Hashable, str] = LRUCache(_MAX_CHARACTERS, getsizeof=len)


def _get_cached(cache: LRUCache[Hashable, str], key: Hashable) -> str | None:
    with _cache_lock:
        return cache.get(key)


def _get_or_encode(cache: LRUCache[Hashable, str], key: Hashable, encode: Callable[[], str]) -> str:
    text = _get_cached(cache, key)
    if text is None:
        text = encode()
        if len(text) < cache.maxsize:
            with _cache_lock:
                cache[key] = text
    return text


def get_content_json(
    build: Callable[[], PageContent], key: Hashable | None = None, answers: bool = True
) -> str:
    """Return the JSON of `build()`. Only finished, public content has a `key`, under which it is cached."""

    def encode_content() -> str:
        return json.dumps(build().to_json(answers), separators=(",", ":"))

    return encode_content() if key is None else _get_or_encode(_content_cache, (key, answers), encode_content)


def get_previews_json(
    build: Callable[[], Mapping[float, PageContent]], key: Hashable, answers: bool = True
) -> str:
    """Return the packed JSON of the content at each slider stop in `build()`, cached under `key`."""

    def encode_previews() -> str:
        return pack_json(
            [{"value": stop, "board": content.to_json(answers)} for stop, content in build().items()]
        )

    if text := _get_cached(_preview_cache, (key, answers)):
        return text
    with _preview_build_lock:
        return _get_or_encode(_preview_cache, (key, answers), encode_previews)
