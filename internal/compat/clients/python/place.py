"""Usage: place.py CLIENT HOST:PORT,... KEYFILE. Stores each key where that client puts it."""
import sys
from pathlib import Path

import pylibmc
from pymemcache import HashClient

name, fleet, key_file = sys.argv[1:]
addresses = fleet.split(",")
if name == "pymemcache":
    client = HashClient(addresses, allow_unicode_keys=True, default_noreply=False)
else:
    _, _, behavior = name.partition("-")
    client = pylibmc.Client(addresses, behaviors={behavior: True} if behavior else {})
for key in Path(key_file).read_text("utf-8").splitlines():
    if not client.set(key, b"placed"):
        sys.exit(f"{key} was not stored")
