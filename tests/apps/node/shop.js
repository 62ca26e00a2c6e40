// Usage: node shop.js SCENE ADDRESS. It prints `ready` once it has started, and ends with its input.

import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import Redis from 'ioredis';
import { createClient } from 'redis';

const [scene, address] = process.argv.slice(2);
const url = address.startsWith('/') ? address : `redis://${address}`;
const AsyncFunction = (async () => {}).constructor;

function ignore() {}

async function ioredis() {
  const redis = new Redis(url, { lazyConnect: true }).on('error', ignore);
  await redis.connect();
  return redis;
}

function nodeRedis() {
  return createClient({ url }).on('error', ignore).connect();
}

// Requests come at their own pace, whether or not the earlier ones have been answered.
function serve(request, gap = 20) {
  setInterval(() => request().catch(ignore), gap);
}

function spin(milliseconds) {
  const end = Date.now() + milliseconds;
  while (Date.now() < end);
}

// Runs the code of a fix, if the test gave one, in place of the faulty code.
function run(faulty, names) {
  const code = new AsyncFunction(...Object.keys(names), process.env.FIX ?? faulty);
  return code(...Object.values(names));
}

const scenes = {
  async steady() {
    const redis = await ioredis();
    serve(() => redis.get('cart'));
  },

  async cache() {
    const cluster = new Redis.Cluster([url]).on('error', ignore);
    serve(async () => {
      const key = `page:${Math.floor(100_000 * Math.random() ** 6)}`;
      const seconds = 1800 + Math.floor(1800 * Math.random());
      if (!(await cluster.get(key))) await cluster.set(key, 'p'.repeat(1000), 'EX', seconds);
    });
  },

  async 'hangs-at-a-signal'() {
    const redis = await ioredis();
    let lock = Promise.resolve();
    process.on('SIGUSR2', () => (lock = new Promise(ignore)));
    serve(() => lock.then(() => redis.get('cart')));
  },

  async idle() {
    await (await ioredis()).get('cart');
  },

  async busy() {
    const redis = await ioredis();
    const work = () => {
      spin(4);
      redis.get('cart').catch(ignore);
    };
    setInterval(work, 5);
  },

  async 'ioredis-brpop'() {
    const redis = await ioredis();
    run("await redis.brpop('jobs', 0);", { redis });
    serve(() => redis.get('cart'));
  },

  async 'node-redis-brpop'() {
    const client = await nodeRedis();
    run("await client.brPop('jobs', 0);", { client });
    serve(() => client.get('cart'));
  },

  async workers() {
    for (let number = 0; number < 4; number += 1) {
      (await ioredis()).brpop('jobs', 0).catch(ignore);
    }
    await (await nodeRedis()).subscribe('news', ignore);
  },

  async 'client-per-request'() {
    serve(async () => (await ioredis()).get('cart'), 70);
  },

  async 'warming-up'() {
    const pool = [await ioredis()];
    serve(() => pool[0].get('cart'));
    serve(async () => pool.length < 150 && pool.push(await ioredis()), 100);
  },

  async spinning() {
    const redis = await ioredis();
    await redis.get('cart');
    setTimeout(() => spin(60_000), 100);
  },

  async 'spinning-half'() {
    await scenes.steady();
    serve(async () => spin(400), 800);
  },

  async 'spinning-in-a-worker'() {
    await scenes.steady();
    const code = 'const end = Date.now() + 400; while (Date.now() < end);';
    new Worker(`setInterval(() => { ${code} }, 800);`, { eval: true });
  },

  async 'sleeping-loop'() {
    const redis = await ioredis();
    await sleep(100);
    redis.get('cart');
    setTimeout(() => {
      redis.get('cart');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
    }, 100);
  },

  async 'logs-errors'() {
    const hasty = new Redis(url, { commandTimeout: 1000 });
    await hasty.blpop('nothing', 0).catch(console.error);
    const closed = await ioredis();
    await closed.call('NOSUCHCOMMAND').catch(console.error);
    closed.disconnect();
    await closed.get('cart').catch(console.error);
    await createClient({ url }).get('cart').catch(console.error);
    const client = await nodeRedis();
    await client.set('cart', 'secret-item');
    await client.incr('cart').catch(console.error);
  },
};

await scenes[scene]();
console.log('ready');
process.stdin.on('end', () => process.exit()).resume();
