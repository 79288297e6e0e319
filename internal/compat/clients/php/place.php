<?php
// Usage: place.php CLIENT HOST:PORT,... KEYFILE. Stores each key where that client puts it.

require __DIR__ . '/md5_connector.php';

[, $client, $fleet, $keyFile] = $argv;
$addresses = explode(',', $fleet);
if ($client === 'md5-connector') {
    $connector = new Md5Connector($addresses);
    $store = fn ($key) => $connector->serverFor($key)->set($key, 'placed');
} else {
    $mc = $client === 'Memcache' ? new Memcache() : new Memcached();
    if ($mc instanceof Memcached) {
        // In text mode this client refuses keys that are not ASCII.
        $mc->setOptions([Memcached::OPT_BINARY_PROTOCOL => true, Memcached::OPT_TCP_NODELAY => true] + match ($client) {
            'Memcached' => [],
            'Memcached-consistent' => [Memcached::OPT_DISTRIBUTION => Memcached::DISTRIBUTION_CONSISTENT],
            'Memcached-libketama-compatible' => [Memcached::OPT_LIBKETAMA_COMPATIBLE => true],
        });
    }
    foreach ($addresses as $address) {
        [$host, $port] = explode(':', $address);
        $mc->addServer($host, (int) $port);
    }
    $store = fn ($key) => $mc->set($key, 'placed');
}
foreach (file($keyFile, FILE_IGNORE_NEW_LINES) as $key) {
    $store($key) || throw new RuntimeException("$key was not stored");
}
