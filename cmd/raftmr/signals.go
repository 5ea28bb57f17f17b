package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how soon after a signal another counts as the same request.
// timeout(1) signals its child and then its process group, so both arrive.
const echoWindow = 500 * time.Millisecond

// stopSignals delivers Ctrl-C, SIGTERM and any other signals given, in place of
// their usual effect: once for each request to stop.
func stopSignals(others ...os.Signal) <-chan os.Signal {
	signals, requests := make(chan os.Signal, 2), make(chan os.Signal, 2)
	signal.Notify(signals, append(others, os.Interrupt, syscall.SIGTERM)...)
	go dropEchoes(signals, requests)
	return requests
}

func dropEchoes(signals <-chan os.Signal, requests chan<- os.Signal) {
	var last time.Time
	for received := range signals {
		if time.Since(last) >= echoWindow {
			last = time.Now()
			requests <- received
		}
	}
}
