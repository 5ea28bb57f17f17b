package csv

import (
	"fmt"
	"testing"
	"time"
)

func TestISODatesAreReadAsTheStandardLibraryReadsThem(t *testing.T) {
	for _, year := range []int{1, 4, 100, 1900, 1969, 1970, 2000, 2023, 2024, 9999} {
		for month := range 14 {
			for day := range 33 {
				for layout, clock := range map[string]string{time.DateOnly: "", time.RFC3339Nano: "T23:59:58.25Z"} {
					text := fmt.Sprintf("%04d-%02d-%02d%s", year, month, day, clock)
					want, err := time.Parse(layout, text)
					if got, ok := ISOTime([]byte(text)); ok != (err == nil) || ok && !got.Equal(want) {
						t.Fatalf("%s gives %v, %v; want %v, %v", text, got, ok, want, err)
					}
				}
			}
		}
	}
}
