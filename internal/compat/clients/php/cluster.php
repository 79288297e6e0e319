<?php
// phpredis's RedisCluster, and Memcached's binary protocol through one node, until the key "stop" appears.

$cluster = new RedisCluster(null, ['127.0.0.1:' . getenv('RESP_PORT')], 10, 10, false, getenv('RESP_PASSWORD'));
$memcached = new Memcached();
$memcached->setOptions([Memcached::OPT_BINARY_PROTOCOL => true, Memcached::OPT_TCP_NODELAY => true]);
$memcached->addServer('127.0.0.1', (int) getenv('MC_PORT'));
$keys = array_map(fn ($i) => 'php:' . getmypid() . ":$i", range(0, 39));

for ($lap = 1; !$cluster->exists('stop'); $lap++) {
    $got = [
        'incr' => array_map(fn ($key) => $cluster->incr($key), $keys),
        'get' => array_map(fn ($key) => $cluster->get($key), $keys),
        'memcached' => array_values($memcached->getMulti($keys)),
    ];
    foreach ($got as $what => $values) {
        if ($values != array_fill(0, count($keys), $lap)) {
            echo "FAIL $what in lap $lap: ", json_encode($values), "\n";
            exit(1);
        }
    }
    $cluster->set('running', $lap);
}
echo "$lap laps passed\n";
