// Usage: shop SCENE ADDRESS. It prints `ready` once it has started, and ends with its input.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

const poolSize = 20

var ctx = context.Background()

var scenes = map[string]func(options redis.Options){
	"steady":           steady,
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
