// ioredis's Cluster and node-redis's, until the key "stop" appears.
import Redis from 'ioredis';
import { createCluster } from 'redis';
import { check, group, finish } from './harness.js';

async function traffic(key) {
  const { RESP_PORT: port, RESP_PASSWORD: password } = process.env;
  const io = new Redis.Cluster([{ host: '127.0.0.1', port }], { redisOptions: { password } });
  const other = createCluster({ rootNodes: [{ url: `redis://127.0.0.1:${port}` }], defaults: { password } });
  await other.connect();
  const keys = Array.from({ length: 40 }, (_, i) => key(i));
  for (let lap = 1; !(await io.exists('stop')); lap++) {
    check('incr', await Promise.all(keys.map((name) => io.incr(name))), keys.map(() => lap));
    check('node-redis', await Promise.all(keys.map((name) => other.get(name))), keys.map(() => String(lap)));
    const [a, b] = [key(`{${lap}}a`), key(`{${lap}}b`)];
    check('transaction', await io.multi().set(a, 1).rpush(b, 'x').exec(), [[null, 'OK'], [null, 1]]);
    await io.set('running', lap);
  }
}

await group('cluster', traffic);
finish();
