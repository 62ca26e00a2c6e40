package main

import (
	"sync"
	"time"
)

// It is longer than any test, so that the record stays true.
const patience = 10 * time.Minute

type connector func(waitLimit time.Duration) cache

var scenes = map[string]func(connector){
	"busy":           busy,
	"crowd":          crowd,
	"leak":           leak,
	"listen":         listen,
	"locked":         locked,
	"nested":         nested,
	"nested-anew":    func(connect connector) { nestedAnew(connect(6 * time.Second)) },
	"nested-briefly": func(connect connector) { nestedAnew(connect(300 * time.Millisecond)) },
	"per-request":    perRequest,
	"stuck-in-watch": stuckInWatch,
}

var record struct {
	sync.Mutex
	Holding []string `json:"holding"`
	Waiting []string `json:"waiting"`
	Leaked  int      `json:"leaked"`
}

func note(list *[]string) {
	record.Lock()
	defer record.Unlock()
	*list = append(*list, ownName())
}

// holdAll gives every connection to a goroutine, and only then lets each do the work.
func holdAll(client cache, work func()) {
	var holding sync.WaitGroup
	holding.Add(poolSize)
	for range poolSize {
		go client.hold(func() {
			note(&record.Holding)
			holding.Done()
			holding.Wait()
			work()
		})
	}
	holding.Wait()
}

func readPrice(client cache) {
	note(&record.Waiting)
	client.get()
}

// queueUp starts the other workers, and returns once `total` goroutines wait for the pool.
func queueUp(client cache, total int) {
	for range workers - poolSize {
		go readPrice(client)
	}
	awaitParked(total, ").waitTurn(", ").waitVacantConn(")
}

func nested(connect connector) {
	client := connect(patience)
	holdAll(client, func() { readPrice(client) })
	queueUp(client, workers)
}

// nestedAnew is a deadlock that the wait limit breaks, and that forms again.
func nestedAnew(client cache) {
	keepWorking(func() { client.hold(client.get) })
	awaitParked(workers, ").waitTurn(")
}

func leak(connect connector) {
	client := connect(patience)
	for range poolSize {
		client.leak()
	}
	record.Leaked = poolSize
	queueUp(client, workers-poolSize)
}

func listen(connect connector) {
	client := connect(patience)
	for range poolSize {
		go func() {
			note(&record.Holding)
			client.pop()
		}()
		time.Sleep(20 * time.Millisecond)
	}
	awaitParked(poolSize, "net.(*conn).Read(")
	queueUp(client, workers-poolSize)
}

// locked has the holders wait for a mutex whose owner waits for a connection.
func locked(connect connector) {
	client := connect(patience)
	var prices sync.Mutex
	prices.Lock()
	holdAll(client, func() {
		prices.Lock()
		defer prices.Unlock()
	})
	go func() {
		defer prices.Unlock()
		readPrice(client)
	}()
	awaitParked(poolSize, "sync.(*Mutex).Lock(")
	queueUp(client, workers-poolSize+1)
}

// stuckInWatch leaks nothing, though the server sees the same as if it did.
func stuckInWatch(connect connector) {
	holdAll(connect(patience), func() { time.Sleep(patience) })
}

var clients []cache

func perRequest(connect connector) {
	for range 150 {
		client := connect(patience)
		client.get()
		clients = append(clients, client)
	}
}

// busy is healthy: the pool is always full, and always moving.
func busy(connect connector) {
	client := connect(patience)
	keepWorking(func() { client.hold(func() { time.Sleep(5 * time.Millisecond) }) })
	awaitParked(workers-poolSize, ").waitTurn(", ").waitVacantConn(")
}

// An order has a pointer, so that no reader can pass over it unseen.
type order struct {
	next *order
	note [1000]byte
}

// crowd is the nested scene among 10,000 other goroutines, on a heap of 1 GB.
func crowd(connect connector) {
	nested(connect)
	for range 10_000 {
		go func(ballast []*order) {
			for index := range ballast {
				ballast[index] = &order{note: [1000]byte{1}}
			}
			time.Sleep(patience)
			clear(ballast)
		}(make([]*order, 100))
	}
	awaitParked(10_000, "time.Sleep(")
}

func keepWorking(work func()) {
	for range workers {
		go func() {
			for {
				work()
			}
		}()
	}
}
