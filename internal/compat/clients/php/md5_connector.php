<?php

// A connector of the kind that older applications carry: one Memcache object for
// each server, picked by the first five hex digits of the key's MD5.
final class Md5Connector
{
    /** @var Memcache[] */
    public array $servers = [];

    public function __construct(array $addresses)
    {
        foreach ($addresses as $address) {
            [$host, $port] = explode(':', $address);
            $this->servers[] = memcache_connect($host, (int) $port);
        }
    }

    public function serverFor(string $key): Memcache
    {
        return $this->servers[hexdec(substr(md5($key), 0, 5)) % count($this->servers)];
    }
}
