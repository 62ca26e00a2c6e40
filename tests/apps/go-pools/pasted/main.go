// Usage: pasted ADDRESS. The tests put each of rediag's fixes in place of its PASTE line, and the
// program panics unless every one of them does what it is offered for.
package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
)

const (
	poolSize = 4
	workers  = 12
	key      = "cart"
)

var ctx = context.Background()

func main() {
	borrowOnce(redis.NewClient(newOptions()))
	giveBack(redis.NewClient(newOptions()), newPool())
	enlarge(newOptions(), newPool())
	separateListeners(newOptions())
	limitWait(newPool())
}

func newOptions() *redis.Options {
	return &redis.Options{Addr: os.Args[1], PoolSize: poolSize}
}

func newPool() *redigo.Pool {
	dial := func() (redigo.Conn, error) { return redigo.Dial("tcp", os.Args[1]) }
	return &redigo.Pool{Dial: dial, MaxActive: poolSize, MaxIdle: poolSize, Wait: true}
}

func expect(isTrue bool, what string) {
	if !isTrue {
		panic("it is not so that " + what)
	}
}

// borrowOnce leaves one connection, with which a nested borrow could never succeed.
func borrowOnce(client *redis.Client) {
	client.Set(ctx, key, "full", 0)
	for range poolSize - 1 {
		client.Conn().Ping(ctx)
	}
	var value string
	var err error
	// PASTE go-redis borrow-once
	expect(err == nil && value == "full", "the transaction reads with one connection")
}

func giveBack(client *redis.Client, pool *redigo.Pool) {
	for range workers {
		func() {
			conn := client.Conn()
			// PASTE go-redis give-back
			expect(conn.Ping(ctx).Err() == nil, "go-redis has a connection left")
		}()
		func() {
			// PASTE redigo give-back
		}()
	}
	expect(pool.ActiveCount() == 1 && pool.IdleCount() == 1, "redigo has its connection back")
}

func enlarge(options *redis.Options, pool *redigo.Pool) {
	// PASTE go-redis enlarge
	// PASTE redigo enlarge
	client := redis.NewClient(options)
	pool.Wait = false
	for range poolSize + 1 {
		expect(client.Conn().Ping(ctx).Err() == nil, "go-redis lends more than before")
		expect(pool.Get().Err() == nil, "redigo lends more than before")
	}
}

func separateListeners(options *redis.Options) {
	client := redis.NewClient(options)
	listeners := client
	{
		// PASTE go-redis separate-listeners
	}
	var done sync.WaitGroup
	for range poolSize {
		done.Add(1)
		go func() {
			defer done.Done()
			listeners.BLPop(ctx, 0, "jobs")
		}()
	}
	for listeners.PoolStats().TotalConns < poolSize {
		time.Sleep(10 * time.Millisecond)
	}
	expect(client.RPush(ctx, "jobs", 1, 2, 3, 4).Err() == nil, "a request passes the listeners")
	done.Wait()
}

func limitWait(pool *redigo.Pool) {
	for range poolSize {
		pool.Get()
	}
	err := func(ctx context.Context) error {
		// PASTE redigo limit-wait
		return nil
	}(ctx)
	expect(errors.Is(err, context.DeadlineExceeded), "the wait ends")
}
