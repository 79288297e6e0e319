"""redis-py's RedisCluster, and pymemcache through one node, until the key "stop" appears."""
import os

from pymemcache.client.base import Client
from redis.cluster import RedisCluster

from harness import check, finish, group


def traffic(key):
    cluster = RedisCluster("127.0.0.1", int(os.environ["RESP_PORT"]), password=os.environ["RESP_PASSWORD"], decode_responses=True)
    memcached = Client(("127.0.0.1", int(os.environ["MC_PORT"])), default_noreply=False)
    keys = [key(i) for i in range(40)]
    add = cluster.register_script("return redis.call('INCRBY', KEYS[1], ARGV[1])")
    lap = 0
    while not cluster.exists("stop"):
        lap += 1
        pipe = cluster.pipeline()
        for name in keys:
            pipe.incr(name)
        check("pipeline", pipe.execute(), [lap] * len(keys))
        check("mget", cluster.mget_nonatomic(keys), [str(lap)] * len(keys))
        check("memcached", memcached.get_many(keys), dict.fromkeys(keys, str(lap).encode()))
        check("script", add([key(f"{{{lap}}}n")], [lap]), lap)
        pair = [key(f"{{{lap}}}a"), key(f"{{{lap}}}b")]
        check("transaction", cluster.pipeline(transaction=True).incr(pair[0]).rpush(pair[1], "x").execute(), [1, 1])
        cluster.set("running", lap)


group("cluster", traffic)
finish()
