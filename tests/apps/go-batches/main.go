// Usage: batches URL. A peer of the repair client in its benchmark: rueidis's DoMulti, with its
// cache off.
//
// Each line of input has the callers, the keys and the milliseconds of one turn. The answer is each
// read's nanoseconds.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/redis/rueidis"
)

func main() {
	options := rueidis.MustParseURL(os.Args[1])
	options.DisableCache = true
	if options.TLSConfig != nil {
		options.TLSConfig.InsecureSkipVerify = true
	}
	client, err := rueidis.NewClient(options)
	must(err)
	fmt.Println("ready")
	for {
		var callers, count, milliseconds int
		if _, err := fmt.Scanln(&callers, &count, &milliseconds); err != nil {
			return
		}
		keys := make([]string, count)
		for number := range keys {
			keys[number] = fmt.Sprintf("price:%06d", number)
		}
		end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
		turns := make(chan []time.Duration)
		for range callers {
			go func() { turns <- readUntil(end, client, keys) }()
		}
		times := []time.Duration{}
		for range callers {
			times = append(times, <-turns...)
		}
		must(json.NewEncoder(os.Stdout).Encode(times))
	}
}

func readUntil(end time.Time, client rueidis.Client, keys []string) (times []time.Duration) {
	commands := make(rueidis.Commands, len(keys))
	for started := time.Now(); started.Before(end); started = time.Now() {
		for index, key := range keys {
			commands[index] = client.B().Get().Key(key).Build()
		}
		for _, reply := range client.DoMulti(context.Background(), commands...) {
			_, err := reply.AsBytes()
			must(err)
		}
		times = append(times, time.Since(started))
	}
	return times
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
