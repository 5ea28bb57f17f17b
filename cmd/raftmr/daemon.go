package main

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// logger is a daemon's: text, or one JSON object a line with --json.
func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}

// stopSignals delivers Ctrl-C, SIGTERM and any other signals given, in place of
// their usual effect.
func stopSignals(others ...os.Signal) <-chan os.Signal {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, append(others, os.Interrupt, syscall.SIGTERM)...)
	return signals
}
