package main

import (
	"crypto/tls"
	"time"

	redis8 "github.com/go-redis/redis/v8"
	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
)

var libraries = map[string]func(address string, waitLimit time.Duration) cache{
	"go-redis-9": func(address string, waitLimit time.Duration) cache {
		return goRedis9{redis.NewClient(&redis.Options{
			Addr: address, PoolSize: poolSize, PoolTimeout: waitLimit,
		})}
	},
	"go-redis-9-cluster": func(address string, waitLimit time.Duration) cache {
		return goRedis9{redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: []string{address}, PoolSize: poolSize, PoolTimeout: waitLimit,
		})}
	},
	"go-redis-9-failover": func(address string, waitLimit time.Duration) cache {
		return goRedis9{redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: "shop", SentinelAddrs: []string{address},
			PoolSize: poolSize, PoolTimeout: waitLimit,
		})}
	},
	"go-redis-9-tls": func(address string, waitLimit time.Duration) cache {
		return goRedis9{redis.NewClient(&redis.Options{
			Addr: address, PoolSize: poolSize, PoolTimeout: waitLimit,
			TLSConfig: &tls.Config{InsecureSkipVerify: true},
		})}
	},
	"go-redis-8-failover": func(address string, waitLimit time.Duration) cache {
		return goRedis8{redis8.NewFailoverClient(&redis8.FailoverOptions{
			MasterName: "shop", SentinelAddrs: []string{address},
			PoolSize: poolSize, PoolTimeout: waitLimit,
		})}
	},
	"go-redis-8": func(address string, waitLimit time.Duration) cache {
		return goRedis8{redis8.NewClient(&redis8.Options{
			Addr: address, PoolSize: poolSize, PoolTimeout: waitLimit,
		})}
	},
	"redigo-slow-dial": func(address string, _ time.Duration) cache {
		dial := func() (redigo.Conn, error) {
			time.Sleep(patience)
			return redigo.Dial("tcp", address)
		}
		return redigoPool{&redigo.Pool{Dial: dial, MaxActive: poolSize, Wait: true}}
	},
	"redigo-in-a-field": func(address string, _ time.Duration) cache {
		dial := func() (redigo.Conn, error) { return redigo.Dial("tcp", address) }
		store := &struct {
			name [64]byte
			pool redigo.Pool
		}{pool: redigo.Pool{Dial: dial, MaxActive: poolSize, Wait: true}}
		return redigoPool{&store.pool}
	},
	"redigo": func(address string, _ time.Duration) cache {
		dial := func() (redigo.Conn, error) { return redigo.Dial("tcp", address) }
		return redigoPool{&redigo.Pool{Dial: dial, MaxActive: poolSize, MaxIdle: poolSize, Wait: true}}
	},
}

type goRedis9 struct{ client redis.UniversalClient }

func (c goRedis9) get()  { c.client.Get(ctx, "{cart}:price") }
func (c goRedis9) pop()  { c.client.BLPop(ctx, 0, "{cart}:jobs") }
func (c goRedis9) leak() { c.client.(*redis.Client).Conn().Ping(ctx) }
func (c goRedis9) hold(work func()) {
	c.client.Watch(ctx, func(*redis.Tx) error { work(); return nil }, "{cart}")
}

type goRedis8 struct{ client *redis8.Client }

func (c goRedis8) get()  { c.client.Get(ctx, "{cart}:price") }
func (c goRedis8) pop()  { c.client.BLPop(ctx, 0, "{cart}:jobs") }
func (c goRedis8) leak() { c.client.Conn(ctx).Ping(ctx) }
func (c goRedis8) hold(work func()) {
	c.client.Watch(ctx, func(*redis8.Tx) error { work(); return nil }, "{cart}")
}

type redigoPool struct{ pool *redigo.Pool }

func (c redigoPool) get()  { c.do("GET", "{cart}:price") }
func (c redigoPool) pop()  { c.do("BLPOP", "{cart}:jobs", 0) }
func (c redigoPool) leak() { c.pool.Get().Do("PING") }
func (c redigoPool) hold(work func()) {
	connection := c.pool.Get()
	defer connection.Close()
	work()
}

func (c redigoPool) do(command string, arguments ...any) {
	connection := c.pool.Get()
	defer connection.Close()
	connection.Do(command, arguments...)
}
