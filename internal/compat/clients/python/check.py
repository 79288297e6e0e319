"""Python clients and frameworks against a memcached port and a RESP port."""
import os
import threading
import time
import warnings

import django
import flask
import flask_caching
import limits
import pylibmc
import redis
from django.conf import settings
from pymemcache import serde
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheClientError

from harness import check, finish, group, raised

HOST = "127.0.0.1"
MC_PORT = int(os.environ["MC_PORT"])
RESP_PORT = int(os.environ["RESP_PORT"])
PASSWORD = os.environ["RESP_PASSWORD"]
MC_ADDR = f"{HOST}:{MC_PORT}"
RESP_URL = f"redis://:{PASSWORD}@{HOST}:{RESP_PORT}/0"

warnings.filterwarnings("ignore", message=".*experimental usage.*")


def connect(**options):
    options = {"password": PASSWORD, "decode_responses": True, "socket_timeout": 5} | options
    return redis.Redis(HOST, RESP_PORT, **options)


def in_threads(count, body):
    threads = [threading.Thread(target=body) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def pymemcache_basics(k):
    mc = Client((HOST, MC_PORT), timeout=5)
    mc.set(k("a"), "plum", expire=300)  # noreply is this client's default
    check("get", mc.get(k("a")), b"plum")
    check("get_many", mc.get_many([k("a"), k("none")]), {k("a"): b"plum"})
    check("add", [mc.add(k("once"), v, 60, noreply=False) for v in "12"], [True, False])
    check("incr, no key", mc.incr(k("n"), 5), None)
    check("append, no key", mc.append(k("log"), "x", noreply=False), False)
    mc.append(k("a"), "s")
    mc.prepend(k("a"), "red ")
    check("append and prepend", mc.get(k("a")), b"red plums")
    check("touch", [mc.touch(k(n), 900, noreply=False) for n in ("a", "none")], [True, False])
    check("incr on text", raised(lambda: mc.incr(k("a"), 1)), MemcacheClientError)
    mc.set(k("n"), 10, 300)
    check("decr", mc.decr(k("n"), 1), 9)
    check("read after decr", int(mc.get(k("n"))), 9)
    check("decr floor", mc.decr(k("n"), 50), 0)
    mc.set(k("n"), 2**64 - 1, 300)
    check("incr wraps", mc.incr(k("n"), 2), 1)
    _, token = mc.gets(k("a"))
    check("cas", [mc.cas(k("a"), v, token, 300) for v in "xy"], [True, False])
    check("cas, no key", mc.cas(k("none"), "x", token), None)
    for expiry, want in ((2592000, b"v"), (2592001, None), (int(time.time()) + 300, b"v"), (-1, None)):
        mc.set(k("exp"), "v", expiry)
        check(f"expiry {expiry}", mc.get(k("exp")), want)
    mc.set(k("flags"), b"", 300, flags=2**32 - 1)
    raw = Client((HOST, MC_PORT), timeout=5, deserializer=lambda _, value, flags: (value, flags))
    check("all 32 flag bits", raw.get(k("flags")), (b"", 2**32 - 1))
    check("delete", [mc.delete(k("a"), noreply=False) for _ in "12"], [True, False])
    check("stats", isinstance(mc.stats()[b"get_hits"], int), True)


def pymemcache_objects(k):
    mc = Client((HOST, MC_PORT), timeout=5, serde=serde.compressed_serde)
    for value in (b"\0\r\nEND\r\n", "żółw", 42, {"a": [1.5, None]}, "z" * 5000):
        mc.set(k("v"), value, 300)
        check(f"round trip {type(value).__name__}", mc.get(k("v")), value)


def pylibmc_basics(k, binary):
    mc = pylibmc.Client([MC_ADDR], binary=binary, behaviors={"cas": True, "tcp_nodelay": True})
    values = {k("b"): b"\xff", k("s"): "żółw", k("i"): 7, k("t"): True, k("o"): {"a": 1}}
    check("set_multi", mc.set_multi(values, time=300), [])
    check("get_multi", mc.get_multi([*values, k("none")]), values)
    check("add", [mc.add(k("once"), v, 60) for v in "12"], [True, False])
    check("incr", mc.incr(k("i"), 5), 12)
    check("incr keeps flags", mc.get(k("i")), 12)
    check("incr, no key", raised(lambda: mc.incr(k("none"))), pylibmc.NotFound)
    check("touch", [mc.touch(k(n), 900) for n in ("s", "none")], [True, False])
    _, token = mc.gets(k("s"))
    check("cas", [mc.cas(k("s"), v, token, 300) for v in "xy"], [True, False])
    mc.set(k("z"), "z" * 5000, 300, min_compress_len=100)
    check("compressed", mc.get(k("z")), "z" * 5000)
    check("stats", int(mc.get_stats()[0][1]["curr_items"]) > 0, True)
    check("delete", [mc.delete(k("s")) for _ in "12"], [True, False])


def redis_basics(k, protocol):
    r = connect(protocol=protocol, client_name="acceptance")
    check("set", r.set(k("a"), "plum", ex=300), True)
    check("mget", r.mget(k("a"), k("none")), ["plum", None])
    check("set nx", [r.set(k("once"), v, ex=60, nx=True) for v in "12"], [True, None])
    check("incrby creates", r.incrby(k("n"), 5), 5)
    check("decrby below zero", r.decrby(k("n"), 8), -3)
    check("append creates", r.append(k("log"), "abcd"), 4)
    check("expire", r.expire(k("a"), 900), True)
    check("ttl", 890 <= r.ttl(k("a")) <= 900, True)
    check("ttl markers", [r.ttl(k("n")), r.ttl(k("none"))], [-1, -2])
    deadline = int(time.time()) + 500
    r.set(k("at"), "v", exat=deadline)
    check("exat", r.expiretime(k("at")), deadline)
    check("ifeq", [r.set(k("a"), v, ifeq="plum") for v in "xy"], [True, None])
    check("ifeq, no key", r.set(k("none"), "x", ifeq="plum"), None)
    r.set(k("n"), 2**63 - 1)
    check("overflow", raised(lambda: r.incr(k("n"))), redis.ResponseError)
    check("hset", r.hset(k("h"), mapping={"x": "1", "y": "2"}), 2)
    check("hgetall", r.hgetall(k("h")), {"x": "1", "y": "2"})
    check("get on a hash", raised(lambda: r.get(k("h"))), redis.ResponseError)
    check("mget on a hash", r.mget(k("h")), [None])
    odd = k("with space\r\n" + "x" * 300)
    r.set(odd, "v")
    check("long key with whitespace", r.get(odd), "v")
    keys = set(r.scan_iter(k("*"), count=1000))
    check("scan", keys, {odd, *map(k, ("a", "once", "n", "log", "at", "h"))})
    check("delete", r.delete(*keys), 7)
    check("info", isinstance(r.info()["keyspace_hits"], int), True)
    for password in (None, PASSWORD + "x"):
        stranger = connect(protocol=protocol, password=password, retry=None)
        check("refused login", raised(lambda: stranger.get(k("a"))), redis.AuthenticationError)


def redis_watch(k):
    r = connect()
    r.set(k("n"), 0, ex=300)
    with r.pipeline() as p:
        p.watch(k("n"))
        r.set(k("n"), 0, keepttl=True)
        p.multi()
        p.set(k("n"), 99)
        check("rewriting the same value aborts", raised(p.execute), redis.WatchError)

    def bump(p):
        value = int(p.get(k("n")))
        p.multi()
        p.set(k("n"), value + 1, keepttl=True)

    in_threads(3, lambda: [r.transaction(bump, k("n")) for _ in range(10)])
    check("no lost update", r.get(k("n")), "30")


def redis_lock(k):
    r = connect()
    mine, theirs = r.lock(k("l"), timeout=10), r.lock(k("l"), timeout=10)
    check("acquire", [x.acquire(blocking=False) for x in (mine, theirs)], [True, False])
    mine.extend(20)
    check("extend", r.ttl(k("l")) > 20, True)
    mine.reacquire()
    check("reacquire", r.ttl(k("l")) <= 10, True)
    mine.release()
    check("release", r.exists(k("l")), 0)


def across_ports(k):
    mc, r = Client((HOST, MC_PORT), timeout=5, default_noreply=False), connect(decode_responses=False)
    every_byte = bytes(range(256))
    mc.set(k("a"), every_byte, 300, flags=9)
    check("memcached to Redis", (r.get(k("a")), 290 <= r.ttl(k("a")) <= 300), (every_byte, True))
    check("flags", r.execute_command("FLAGS.GET", k("a")), 9)
    _, token = mc.gets(k("a"))
    r.set(k("a"), "żółw")
    check("Redis to memcached", mc.get(k("a")), "żółw".encode())
    check("SET resets flags", r.execute_command("FLAGS.GET", k("a")), 0)
    check("SET outdates a token", mc.cas(k("a"), "x", token), False)
    check("one counter", [r.incrby(k("n"), 10), mc.decr(k("n"), 1), r.get(k("n")), r.incr(k("n"))], [10, 9, b"9", 10])
    check("one lock", [mc.add(k("l"), "1", 60), r.set(k("l"), "2", nx=True)], [True, None])
    check("one delete", [r.delete(k("l")), mc.get(k("l")), mc.delete(k("n")), r.exists(k("n"))], [1, None, True, 0])
    r.hset(k("h"), "x", "1")
    check("a hash is a miss", mc.get(k("h")), None)
    with r.pipeline() as p:
        p.watch(k("a"))
        mc.append(k("a"), "!")
        p.multi()
        p.set(k("a"), "lost")
        check("a memcached write aborts WATCH", raised(p.execute), redis.WatchError)


def django_cache(k, alias):
    from django.core.cache import caches

    c = caches[alias]
    c.set(k("o"), {"a": 1}, 300)
    check("get", c.get(k("o")), {"a": 1})
    check("add", [bool(c.add(k("n"), v, 300)) for v in (10, 20)], [True, False])
    check("decr", c.decr(k("n")), 9)
    check("get after decr", c.get(k("n")), 9)
    c.set_many({k("x"): "1", k("y"): "2"}, 300)
    check("get_many", c.get_many([k("x"), k("y"), k("none")]), {k("x"): "1", k("y"): "2"})
    check("touch", [bool(c.touch(k("x"), t)) for t in (900, None)], [True, True])
    check("incr, no key", raised(lambda: c.incr(k("none"))), ValueError)
    c.set(k("o"), 1, 0)
    check("timeout 0 removes", c.has_key(k("o")), False)
    c.delete_many([k("x"), k("y")])
    check("delete_many", c.get_many([k("x"), k("y")]), {})


def flask_cache(k, config):
    c = flask_caching.Cache(flask.Flask(__name__), config=config | {"CACHE_KEY_PREFIX": k("")})
    c.set_many({"a": [1], "b": "two"})
    check("get_many", list(c.get_many("a", "b", "none")), [[1], "two", None])
    check("add", [bool(c.add("once", v)) for v in "12"], [True, False])
    c.delete("a")
    check("has", [bool(c.has(n)) for n in "ab"], [False, True])


def rate_limit(k, url, strategy):
    limiter = limits.strategies.STRATEGIES[strategy](limits.storage.storage_from_string(url))
    rate = limits.parse("2/hour")
    check("hits", [limiter.hit(rate, k("ip")) for _ in range(3)], [True, True, False])
    check("remaining", limiter.get_window_stats(rate, k("ip")).remaining, 0)
    limiter.clear(rate, k("ip"))


BACKENDS = "django.core.cache.backends."
settings.configure(CACHES={
    "pymemcache": {"BACKEND": BACKENDS + "memcached.PyMemcacheCache", "LOCATION": MC_ADDR},
    "pylibmc": {"BACKEND": BACKENDS + "memcached.PyLibMCCache", "LOCATION": MC_ADDR},
    "redis": {"BACKEND": BACKENDS + "redis.RedisCache", "LOCATION": RESP_URL},
    "django-redis": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": RESP_URL},
})
django.setup()

group("pymemcache", pymemcache_basics)
group("pymemcache-serde", pymemcache_objects)
group("pylibmc-text", pylibmc_basics, False)
group("pylibmc-binary", pylibmc_basics, True)
group("resp2", redis_basics, 2)
group("resp3", redis_basics, 3)
group("watch", redis_watch)
group("lock", redis_lock)
for alias in ("pymemcache", "pylibmc", "redis"):
    group("django-" + alias, django_cache, alias)
group("django-redis-package", django_cache, "django-redis")
group("flask-memcached", flask_cache, {"CACHE_TYPE": "MemcachedCache", "CACHE_MEMCACHED_SERVERS": [MC_ADDR]})
group("flask-redis", flask_cache, {"CACHE_TYPE": "RedisCache", "CACHE_REDIS_URL": RESP_URL})
group("limits-memcached", rate_limit, "memcached://" + MC_ADDR, "fixed-window")
group("limits-fixed", rate_limit, RESP_URL, "fixed-window")
group("limits-sliding", rate_limit, RESP_URL, "sliding-window-counter")
group("limits-moving", rate_limit, RESP_URL, "moving-window")
group("across-ports", across_ports)
finish()
