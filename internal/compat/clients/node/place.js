// Usage: place.js memcached HOST:PORT,... KEYFILE. Stores each key where that client puts it.
'use strict';

const { readFileSync } = require('node:fs');
const { promisify } = require('node:util');
const Memcached = require('memcached');

async function main([, fleet, keyFile]) {
  const client = new Memcached(fleet.split(','));
  for (const key of readFileSync(keyFile, 'utf8').trim().split('\n')) {
    await promisify(client.set).call(client, key, 'placed', 0);
  }
  client.end();
}

main(process.argv.slice(2));
