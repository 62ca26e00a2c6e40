// Usage: pools SCENE ADDRESS LIBRARY FOLDER. Twelve workers share a pool of four.
//
// Once the scene is staged, it writes its own record of who holds and who waits into FOLDER, with
// both of pprof's goroutine dumps. Then it prints `ready`, obeys the lines of its input, and ends
// with that.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strings"
	"time"
)

const (
	poolSize = 4
	workers  = 12
)

var ctx = context.Background()

// A cache is one client of one library.
type cache interface {
	get()
	// hold does the work while it has a connection.
	hold(work func())
	pop()
	leak()
}

func main() {
	scene, address, library, folder := os.Args[1], os.Args[2], os.Args[3], os.Args[4]
	connect := func(waitLimit time.Duration) cache { return libraries[library](address, waitLimit) }
	scenes[scene](connect)

	record.Lock()
	ledger, _ := json.Marshal(&record)
	must(os.WriteFile(filepath.Join(folder, "ledger.json"), ledger, 0o600))
	record.Unlock()
	for _, debug := range []int{1, 2} {
		path := filepath.Join(folder, fmt.Sprintf("debug%d.txt", debug))
		must(os.WriteFile(path, []byte(dump(debug)), 0o600))
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		obey(lines.Text())
	}
}

func obey(line string) {
	switch line {
	case "panic":
		panic("the test asked for it")
	case "dump":
		must(pprof.Lookup("goroutine").WriteTo(io.Discard, 2))
	}
	fmt.Println(pausedMilliseconds())
}

// pausedMilliseconds is at least how long the world has been stopped, other than for collections.
func pausedMilliseconds() (total float64) {
	samples := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(samples)
	pauses := samples[0].Value.Float64Histogram()
	for index, count := range pauses.Counts {
		total += float64(count) * max(pauses.Buckets[index], 0) * 1000
	}
	return total
}

func dump(debug int) string {
	var text strings.Builder
	must(pprof.Lookup("goroutine").WriteTo(&text, debug))
	return text.String()
}

// awaitParked returns once that many goroutines are parked in one of the functions.
func awaitParked(count int, functions ...string) {
	for {
		parked := 0
		for _, stack := range strings.Split(dump(2), "\n\n") {
			heading, _, _ := strings.Cut(stack, "\n")
			for _, function := range functions {
				if strings.Contains(stack, function) && !strings.Contains(heading, "[runn") {
					parked++
				}
			}
		}
		if parked >= count {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func ownName() string {
	heading := make([]byte, 40)
	name, _, _ := strings.Cut(string(heading[:runtime.Stack(heading, false)]), " [")
	return name
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
