// Usage: node mail.js SCENE ADDRESS. It prints `ready` once started, and ends with its input.

import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';

const [scene, address] = process.argv.slice(2);
const [host, port] = address.split(':');
const connection = { host, port: Number(port) };
const queue = new Queue('mail', { connection });

function queueJobs(count, opts = {}) {
  return queue.addBulk(Array.from({ length: count }, () => ({ name: 'send', data: {}, opts })));
}

/** About 40 jobs a second. */
function keepQueueing(opts = {}) {
  setInterval(() => queueJobs(1, opts), 25);
}

function startWorker(work = async () => {}) {
  return new Worker('mail', work, { connection }).waitUntilReady();
}

async function workOff(count, opts) {
  await queueJobs(count, opts);
  await startWorker();
  while (await queue.getWaitingCount()) await sleep(20);
  keepQueueing(opts);
}

const scenes = {
  async unserved() {
    await queueJobs(300);
    keepQueueing();
  },

  async overdue() {
    await queueJobs(50, { timestamp: Date.now() - 600_000, delay: 1000 });
  },

  async paused() {
    await queue.pause();
    await startWorker();
    await queueJobs(300);
  },

  async slow() {
    await queueJobs(300);
    await startWorker(() => sleep(100));
    keepQueueing();
  },

  steady: () => workOff(0, { removeOnComplete: 1000 }),

  'keeps-everything': () => workOff(1200, {}),

  /** It keeps as many finished jobs as the last, and has many that are scheduled for later. */
  async healthy() {
    await queueJobs(2000, { delay: 3_600_000 });
    await workOff(1200, { removeOnComplete: 5000 });
  },
};

await scenes[scene]();
console.log('ready');
process.stdin.on('end', () => process.exit()).resume();
