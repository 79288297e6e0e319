// Node.js clients and middleware against a memcached port and a RESP port.
import { once } from 'node:events';
import { promisify } from 'node:util';
import { RedisStore } from 'connect-redis';
import express from 'express';
import cookieState from 'express-session';
import Redis from 'ioredis';
import { createKeyv } from '@keyv/redis';
import Memcached from 'memcached';
import memjs from 'memjs';
import { RateLimiterMemcache, RateLimiterRedis } from 'rate-limiter-flexible';
import { createClient } from 'redis';
import Redlock from 'redlock';
import { check, finish, group } from './harness.js';

const { MC_PORT, RESP_PORT, RESP_PASSWORD: password } = process.env;
const host = '127.0.0.1';
const port = Number(RESP_PORT);
const mcAddress = `${host}:${MC_PORT}`;

const ignore = () => {}; // connection errors surface through the failing command
const ioredis = (options) => new Redis({ host, port, password, retryStrategy: null, ...options }).on('error', ignore);
const nodeRedis = (options) =>
  createClient({ socket: { host, port, reconnectStrategy: false }, password, ...options }).on('error', ignore).connect();
const outcome = (promise) => promise.then(() => 'ok', () => 'refused');

function memcached() {
  const client = new Memcached(mcAddress, { retries: 0 });
  return { client, mc: (method, ...args) => promisify(client[method]).apply(client, args) };
}

async function limited(limiter) {
  const results = [];
  for (let i = 0; i < 3; i++) results.push(await outcome(limiter.consume('ip')));
  check('third hit refused', results, ['ok', 'ok', 'refused']);
  check('consumed', (await limiter.get('ip')).consumedPoints, 3);
}

await group('memcached', async (k) => {
  const { client, mc } = memcached();
  for (const value of ['żółw', { fruit: 'plum' }, 42, Buffer.from('raw')]) {
    await mc('set', k('v'), value, 300);
    check(`round trip ${typeof value}`, await mc('get', k('v')), value);
  }
  await mc('set', k('n'), 1, 300);
  check('getMulti', await mc('getMulti', [k('n'), k('none')]), { [k('n')]: 1 });
  check('add', [await outcome(mc('add', k('once'), '1', 60)), await outcome(mc('add', k('once'), '2', 60))], ['ok', 'refused']);
  check('incr', [await mc('incr', k('n'), 5), await mc('incr', k('none'), 5)], [6, false]);
  const { cas } = await mc('gets', k('n'));
  check('cas', [await mc('cas', k('n'), 7, cas, 300), await mc('cas', k('n'), 8, cas, 300)], [true, false]);
  check('touch', await mc('touch', k('n'), 900), true);
  check('del', [await mc('del', k('n')), await mc('del', k('n'))], [true, false]);
  check('version', Number((await mc('version'))[0].major) >= 1, true);
  check('stats', (await mc('stats'))[0].get_hits > 0, true);
  await limited(new RateLimiterMemcache({ storeClient: client, keyPrefix: k('rl'), points: 2, duration: 60 }));
});

await group('memjs', async (k) => {
  const mc = memjs.Client.create(mcAddress, { timeout: 5, retries: 1 });
  check('set', await mc.set(k('a'), 'plum', { expires: 300 }), true);
  check('add', await mc.add(k('a'), 'fig', { expires: 300 }), false);
  check('replace, no key', await mc.replace(k('none'), 'fig', { expires: 300 }), false);
  await mc.append(k('a'), 's');
  check('get', String((await mc.get(k('a'))).value), 'plums');
  const bump = async () => (await mc.increment(k('n'), 5, { initial: 100, expires: 60 })).value;
  check('initial value', [await bump(), await bump()], [100, 105]);
  check('touch', await mc.touch(k('a'), 900), true);
  check('delete', [await mc.delete(k('a')), await mc.delete(k('a'))], [true, false]);
});

for (const [name, options] of [['ioredis', {}], ['ioredis-resp2', { protocol: 2 }]]) {
  await group(name, async (k) => {
    const r = ioredis(options);
    check('set', await r.set(k('a'), 'plum', 'EX', 300), 'OK');
    check('mget', await r.mget(k('a'), k('none')), ['plum', null]);
    check('set nx', [await r.set(k('once'), 1, 'EX', 60, 'NX'), await r.set(k('once'), 2, 'EX', 60, 'NX')], ['OK', null]);
    check('multi', await r.multi().incrby(k('n'), 5).expire(k('n'), 60).exec(), [[null, 5], [null, 1]]);
    const counts = await Promise.all(Array.from({ length: 100 }, () => r.incr(k('n'))));
    check('replies in order', counts, counts.map((_, i) => i + 6));
    check('quit', await r.quit(), 'OK');
  });
}

for (const RESP of [2, 3]) {
  await group(`node-redis-resp${RESP}`, async (k) => {
    const r = await nodeRedis({ RESP });
    check('set', await r.set(k('a'), 'plum', { expiration: { type: 'PX', value: 60000 } }), 'OK');
    check('mGet', await r.mGet([k('a'), k('none')]), ['plum', null]);
    await r.hSet(k('h'), { x: '1' });
    check('hGetAll', { ...(await r.hGetAll(k('h'))) }, { x: '1' });
    check('del', await r.del([k('a'), k('h')]), 2);
  });
}

await group('express', async (k) => {
  const store = new RedisStore({ client: await nodeRedis(), prefix: k('') });
  const app = express()
    .use(cookieState({ store, secret: k('secret'), resave: false, saveUninitialized: false }))
    .get('/add', (req, res) => res.json((req.session.n = (req.session.n ?? 0) + 1)))
    .get('/read', (req, res) => res.json(req.session.n ?? 0));
  const server = app.listen(0, host);
  await once(server, 'listening');
  const base = `http://${host}:${server.address().port}`;
  const first = await fetch(`${base}/add`);
  await first.text();
  const headers = { cookie: first.headers.get('set-cookie').split(';')[0] };
  const visit = async (path) => (await fetch(base + path, { headers })).json();
  check('state survives', [await visit('/add'), await visit('/read')], [2, 2]);
  await store.clear();
  check('cleared', await visit('/read'), 0);
});

await group('keyv', async (k) => {
  const keyv = createKeyv({ socket: { host, port, reconnectStrategy: false }, password }, { namespace: k('') });
  await keyv.setMany([{ key: 'a', value: { x: 1 }, ttl: 60000 }, { key: 'b', value: 2, ttl: 60000 }]);
  check('getMany', await keyv.getMany(['a', 'none', 'b']), [{ x: 1 }, undefined, 2]);
  await keyv.clear();
  check('clear', await keyv.has('a'), false);
});

await group('rate-limiter', (k) =>
  limited(new RateLimiterRedis({ storeClient: ioredis(), keyPrefix: k('rl'), points: 2, duration: 60 })));

await group('redlock', async (k) => {
  const r = ioredis();
  const redlock = new Redlock([r], { retryCount: 0 });
  const lock = await redlock.acquire([k('l')], 10000);
  check('held', await outcome(redlock.acquire([k('l')], 10000)), 'refused');
  const longer = await lock.extend(60000);
  check('extended', (await r.ttl(k('l'))) > 10, true);
  await longer.release();
  check('released', await r.exists(k('l')), 0);
});

await group('across-ports', async (k) => {
  const { mc } = memcached();
  const r = ioredis();
  await mc('set', k('a'), 'żółw', 300);
  check('memcached to Redis', [await r.get(k('a')), (await r.ttl(k('a'))) > 290], ['żółw', true]);
  await r.set(k('a'), 'plum');
  check('Redis to memcached', await mc('get', k('a')), 'plum');
  await mc('set', k('o'), { fruit: 'fig' }, 300);
  check('an object is JSON', JSON.parse(await r.get(k('o'))), { fruit: 'fig' });
  const flags = await r.call('FLAGS.GET', k('o'));
  await r.multi().set(k('o'), '{"fruit":"pear"}').call('FLAGS.SET', k('o'), flags).exec();
  check('flags restore the type', await mc('get', k('o')), { fruit: 'pear' });
  check('one counter', [await r.incr(k('n')), await mc('incr', k('n'), 5), await r.incr(k('n'))], [1, 6, 7]);
});

finish();
