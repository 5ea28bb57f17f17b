// Package property runs property tests from a fixed seed, so that a test gives
// the same verdict on every run. To explore, pass -rapid.seed=N, or 0 for a
// random one.
package property

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// This runs before the command line is parsed, which so overrides it.
func init() {
	if os.Getenv("RAPID_SEED") != "" {
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

// Check fails the test if some drawn case fails the property.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property) //nolint:forbidigo // The seed is set.
}
