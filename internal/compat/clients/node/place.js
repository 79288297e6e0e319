// Usage: place.js memcached HOST:PORT,... KEYFILE. Stores each key where that client puts it.
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import Memcached from 'memcached';

const [fleet, keyFile] = process.argv.slice(3);
const client = new Memcached(fleet.split(','));
for (const key of readFileSync(keyFile, 'utf8').trim().split('\n')) {
  await promisify(client.set).call(client, key, 'placed', 0);
}
client.end();
