<?php
// PHP's Memcached, Memcache and Redis extensions against a memcached port and a RESP port.

require __DIR__ . '/md5_connector.php';
require 'Symfony/Component/Cache/autoload.php';
require 'Symfony/Component/Lock/autoload.php';

use Symfony\Component\Cache\Adapter;
use Symfony\Component\Lock;

const HOST = '127.0.0.1';
define('MC_PORT', (int) getenv('MC_PORT'));
define('RESP_PORT', (int) getenv('RESP_PORT'));
define('PASSWORD', (string) getenv('RESP_PASSWORD'));
define('RUN', bin2hex(random_bytes(4)));

$passed = $failed = 0;
$current = '';

function check(string $what, $got, $want): void
{
    global $passed, $failed, $current;
    if ($got === $want) {
        $passed++;
        return;
    }
    $failed++;
    $show = fn ($v) => substr(json_encode($v, JSON_INVALID_UTF8_SUBSTITUTE), 0, 200);
    echo "FAIL $current: $what: got {$show($got)}, want {$show($want)}\n";
}

// Runs $body with a key maker of its own; an exception counts as one failure.
function group(string $name, callable $body): void
{
    global $current;
    $current = $name;
    try {
        $body(fn ($key) => 'php:' . RUN . ":$name:$key");
    } catch (Throwable $e) {
        check('exception', $e->getMessage(), null);
    }
}

// Starts $workers processes that each load the same visitor's state $requests times
// and add one to it. Returns whatever they printed, then the final count.
function visits(array $ini, int $workers, int $requests): string
{
    $id = bin2hex(random_bytes(13));
    $start = function (int $count) use ($ini, $id) {
        $command = [PHP_BINARY, '-d', 'display_errors=1', '-d', 'log_errors=0'];
        foreach ($ini as $name => $value) {
            array_push($command, '-d', "$name=\"$value\"");
        }
        $process = proc_open([...$command, __DIR__ . '/visitor.php', $id, $count], [1 => ['pipe', 'w']], $pipes);
        return [$process, $pipes[1]];
    };
    $finish = function (array $child) {
        $output = stream_get_contents($child[1]);
        proc_close($child[0]);
        return $output;
    };
    $children = array_map($start, array_fill(0, $workers, $requests));
    return implode('', array_map($finish, $children)) . $finish($start(0));
}

function memcached(bool $binary): Memcached
{
    $mc = new Memcached();
    $mc->setOptions([Memcached::OPT_BINARY_PROTOCOL => $binary, Memcached::OPT_TCP_NODELAY => true]);
    $mc->addServer(HOST, MC_PORT);
    return $mc;
}

function redis(): Redis
{
    $r = new Redis();
    $r->connect(HOST, RESP_PORT, 5, null, 0, 5);
    check('auth', $r->auth(PASSWORD), true);
    return $r;
}

foreach (['text' => false, 'binary' => true] as $mode => $binary) {
    group("Memcached-$mode", function ($k) use ($binary) {
        $mc = memcached($binary);
        foreach ([['fruit' => 'plum'], 'text', '', 42, 1.5, true, str_repeat('z', 5000)] as $value) {
            $mc->set($k('v'), $value, 300);
            check('round trip ' . gettype($value), $mc->get($k('v')), $value);
        }
        $mc->setMulti([$k('a') => 'x', $k('n') => 10], 300);
        check('getMulti', $mc->getMulti([$k('a'), $k('none'), $k('n')]), [$k('a') => 'x', $k('n') => 10]);
        check('add', [$mc->add($k('once'), '1', 60), $mc->add($k('once'), '2', 60)], [true, false]);
        check('add result', $mc->getResultCode(), $binary ? Memcached::RES_DATA_EXISTS : Memcached::RES_NOTSTORED);
        check('increment, no key', $mc->increment($k('none'), 5), false);
        check('decrement', $mc->decrement($k('n')), 9);
        check('decrement keeps flags', $mc->get($k('n')), 9);
        if ($binary) {
            check('initial value', [$mc->increment($k('i'), 5, 100, 60), $mc->increment($k('i'), 5, 100, 60)], [100, 105]);
        }
        $token = $mc->get($k('a'), null, Memcached::GET_EXTENDED)['cas'];
        check('cas', [$mc->cas($token, $k('a'), 'y', 300), $mc->cas($token, $k('a'), 'z', 300)], [true, false]);
        check('touch', [$mc->touch($k('a'), 900), $mc->touch($k('none'), 900)], [true, false]);
        check('delete', [$mc->delete($k('a')), $mc->delete($k('a'))], [true, false]);
        check('version', preg_match('/^[1-9]\d*\.\d+\.\d+$/', current($mc->getVersion())), 1);
        check('stats', current($mc->getStats())['get_hits'] > 0, true);
    });
}

group('Memcache', function ($k) {
    $mc = memcache_connect(HOST, MC_PORT);
    $before = $mc->getStats();
    foreach ([['fruit' => 'plum'], 'text', 42, 1.5, true, str_repeat('z', 30000)] as $value) {
        $mc->set($k('v'), $value, 0, 300);
        check('round trip ' . gettype($value), $mc->get($k('v')), $value);
    }
    check('miss', $mc->get($k('none')), false);
    $mc->set($k('n'), 1, 0, 300);
    check('increment', $mc->increment($k('n'), 5), 6);
    check('delete', $mc->delete($k('n')), true);
    $after = $mc->getStats();
    foreach (['get_hits' => 6, 'get_misses' => 1, 'cmd_get' => 7, 'cmd_set' => 7, 'bytes_read' => 100, 'bytes_written' => 100] as $name => $least) {
        check("$name grows", $after[$name] - $before[$name] >= $least, true);
    }
    check('space in use', 0 < $after['bytes'] && $after['bytes'] <= $after['limit_maxbytes'], true);
    check('version', $mc->getVersion(), $after['version']);
});

// The connector's list may name separate servers, or the one Tandem in every place.
$fleet = explode(',', getenv('MC_FLEET'));
$same = array_fill(0, 3, HOST . ':' . MC_PORT);
foreach (['two' => array_slice($fleet, 0, 2), 'three' => $fleet, 'same' => $same] as $name => $addresses) {
    group("md5-connector-$name", function ($k) use ($addresses) {
        $connector = new Md5Connector($addresses);
        $writes = fn () => array_map(fn ($server) => (int) $server->getStats()['cmd_set'], $connector->servers);
        $before = $writes();
        $expected = array_fill_keys($addresses, 0);
        $numbers = range(0, 59);
        foreach ($numbers as $i) {
            $server = $connector->serverFor($k($i));
            $server->set($k($i), [$i], 0, 300);
            $expected[$addresses[array_search($server, $connector->servers, true)]]++;
        }
        check('get', array_map(fn ($i) => $connector->serverFor($k($i))->get($k($i))[0], $numbers), $numbers);
        check('getStats', array_combine($addresses, array_map(fn ($a, $b) => $a - $b, $writes(), $before)), $expected);
    });
}

group('across-ports', function ($k) {
    [$mc, $old, $r] = [memcached(false), memcache_connect(HOST, MC_PORT), redis()];
    $mc->set($k('a'), 'żółw', 300);
    check('Memcached to Redis', [$r->get($k('a')), $r->ttl($k('a')) > 290], ['żółw', true]);
    $r->set($k('a'), 'plum');
    check('Redis to both', [$mc->get($k('a')), $old->get($k('a'))], ['plum', 'plum']);
    $old->set($k('o'), ['fruit' => 'fig'], 0, 300);
    check('Memcache to Redis', unserialize($r->get($k('o'))), ['fruit' => 'fig']);
    $mc->set($k('n'), 5, 300);
    check('INCR keeps the type', [$r->incr($k('n')), $mc->get($k('n'))], [6, 6]);
});

// RedisTagAwareAdapter refuses to save while its tag sets, which never expire, could be evicted.
redis()->config('SET', 'maxmemory-policy', 'volatile-lru');
$tagAware = [
    'redis' => fn ($namespace) => new Adapter\RedisTagAwareAdapter(redis(), $namespace),
    'redis-generic' => fn ($namespace) => new Adapter\TagAwareAdapter(new Adapter\RedisAdapter(redis(), $namespace), null, 0),
    'memcached' => fn ($namespace) => new Adapter\TagAwareAdapter(
        new Adapter\MemcachedAdapter(Adapter\MemcachedAdapter::createConnection('memcached://' . HOST . ':' . MC_PORT), $namespace), null, 0),
];
foreach ($tagAware as $name => $open) {
    group("symfony-tags-$name", function ($k) use ($open) {
        $cache = $open(strtr($k(''), ':', '.'));
        foreach (['plum' => ['fruit', 'red'], 'fig' => ['fruit'], 'brick' => ['red'], 'sky' => []] as $key => $tags) {
            check("save $key", $cache->save($cache->getItem($key)->set([$key])->tag($tags)->expiresAfter(300)), true);
        }
        $left = fn () => array_values(array_filter(['plum', 'fig', 'brick', 'sky'], fn ($key) => $cache->getItem($key)->isHit()));
        check('get', $cache->getItem('plum')->get(), ['plum']);
        check('invalidate', [$cache->invalidateTags(['red']), $left()], [true, ['fig', 'sky']]);
        check('delete', [$cache->deleteItem('fig'), $left()], [true, ['sky']]);
    });
}

foreach (['redis' => fn () => new Lock\Store\RedisStore(redis()), 'memcached' => fn () => new Lock\Store\MemcachedStore(memcached(true))] as $name => $open) {
    group("symfony-lock-$name", function ($k) use ($open, $name) {
        [$mine, $theirs] = array_map(fn () => (new Lock\LockFactory($open()))->createLock($k('l'), 30), [1, 2]);
        check('acquire', [$mine->acquire(), $theirs->acquire()], [true, false]);
        $mine->refresh(300);
        check('held', [$mine->isAcquired(), $theirs->isAcquired()], [true, false]);
        $mine->release();
        check('released', $theirs->acquire(), true);
        $theirs->release();
        if ($name === 'redis') {
            check('readers share', [$mine->acquireRead(), $theirs->acquireRead(), $mine->acquire()], [true, true, false]);
        }
    });
}

group('phpredis', function ($k) {
    $r = redis();
    check('set', $r->set($k('a'), '{"fruit":"plum"}', ['ex' => 300]), true);
    check('mget', $r->mget([$k('a'), $k('none')]), ['{"fruit":"plum"}', false]);
    check('set nx', [$r->set($k('once'), '1', ['nx', 'ex' => 60]), $r->set($k('once'), '2', ['nx', 'ex' => 60])], [true, false]);
    check('incrBy', $r->incrBy($k('n'), 5), 5);
    check('multi', $r->multi()->incr($k('n'))->expire($k('n'), 60)->exec(), [6, true]);
    check('pipeline', $r->pipeline()->get($k('n'))->type($k('n'))->exec(), ['6', Redis::REDIS_STRING]);
    foreach ([Redis::SERIALIZER_PHP, Redis::SERIALIZER_IGBINARY] as $serializer) {
        $r->setOption(Redis::OPT_SERIALIZER, $serializer);
        $r->setex($k('o'), 300, ['a' => [1]]);
        check("serializer $serializer", $r->get($k('o')), ['a' => [1]]);
    }
    check('unlink', $r->unlink([$k('a'), $k('o'), $k('none')]), 2);
});

$memcached = [
    'session.save_handler' => 'memcached', 'session.save_path' => HOST . ':' . MC_PORT,
    'memcached.sess_lock_wait_min' => 5, 'memcached.sess_lock_wait_max' => 20, 'memcached.sess_lock_retries' => 500,
];
$memcache = ['session.save_handler' => 'memcache', 'session.save_path' => 'tcp://' . HOST . ':' . MC_PORT];
$redis = ['session.save_handler' => 'redis', 'session.save_path' => 'tcp://' . HOST . ':' . RESP_PORT . '?auth=' . urlencode(PASSWORD)];
$locking = ['redis.session.locking_enabled' => 1, 'redis.session.lock_retries' => 2000, 'redis.session.lock_expire' => 10];

group('handler-memcached-binary', fn () => check('locked updates', visits($memcached, 3, 5), '15'));
group('handler-memcached-text', fn () => check('locked updates', visits($memcached + ['memcached.sess_binary_protocol' => 0], 3, 5), '15'));
group('handler-memcache', fn () => check('updates', visits($memcache, 1, 5), '5'));
group('handler-redis', fn () => check('updates', visits($redis, 1, 5), '5'));
group('handler-redis-locking', fn () => check('locked updates', visits($redis + $locking, 3, 5), '15'));

echo "$passed passed, $failed failed\n";
exit($failed ? 1 : 0);
