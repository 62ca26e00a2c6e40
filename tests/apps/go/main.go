// Usage: shop SCENE ADDRESS. It prints `ready` once it has started, and ends with its input.
package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const poolSize = 20

var ctx = context.Background()

var scenes = map[string]func(options redis.Options){
	"steady":           steady,
	"cache":            cache,
	"xread":            xread,
	"xread-own-client": xreadOwnClient,
	"leak":             leak,
}

func main() {
	scenes[os.Args[1]](redis.Options{Addr: os.Args[2], PoolSize: poolSize})
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}

// repeat does the work again and again on a goroutine of its own.
func repeat(gap time.Duration, work func()) {
	go func() {
		for {
			work()
			time.Sleep(gap)
		}
	}()
}

func serve(client *redis.Client) {
	repeat(10*time.Millisecond, func() { client.Get(ctx, "cart") })
}

func listen(client *redis.Client) {
	for range poolSize {
		repeat(time.Millisecond, func() {
			client.XRead(ctx, &redis.XReadArgs{Streams: []string{"events", "$"}})
		})
	}
}

func steady(options redis.Options) {
	serve(redis.NewClient(&options))
}

// cache reads a cluster's pages, some far more often than others, and fills in those that it lacks.
func cache(options redis.Options) {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{options.Addr}})
	for range 8 {
		repeat(40*time.Millisecond, func() {
			key := fmt.Sprint("page:", int(100_000*math.Pow(rand.Float64(), 6)))
			if client.Get(ctx, key).Err() == redis.Nil {
				client.Set(ctx, key, strings.Repeat("p", 1000), 30*time.Minute+rand.N(30*time.Minute))
			}
		})
	}
}

// xread lets the listeners take every connection of the pool that the requests need.
func xread(options redis.Options) {
	client := redis.NewClient(&options)
	serve(client)
	listen(client)
}

func xreadOwnClient(options redis.Options) {
	steady(options)
	listen(redis.NewClient(&options))
}

// leak takes connections from the pool for good, until the requests have none left.
func leak(options redis.Options) {
	client := redis.NewClient(&options)
	serve(client)
	repeat(250*time.Millisecond, func() { client.Conn().Get(ctx, "stock") })
}
