package digits

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
)

func TestEveryByteAtEveryPlaceAgreesWithStrconv(t *testing.T) {
	for place := range 20 {
		for b := range 256 {
			text := []byte("90817263549876543210")
			text[place] = byte(b)
			for size := range text {
				part := text[:size]
				count := size - len(strings.TrimLeft(string(part), "0123456789"))
				want, _ := strconv.ParseInt(string(part), 10, 64)
				if got, ok := Int(part); Count(part) != count || ok != (count == size && size > 0 && size <= 18) || ok && got != want {
					t.Fatalf("%q has %d digits, and gives %d and %v", part, Count(part), got, ok)
				}
				want, _ = strconv.ParseInt(string(part[:count]), 10, 64)
				if got, length, ok := Leading(part); length != count || ok != (count > 0 && count <= 18) || ok && got != want {
					t.Fatalf("%q starts with %d in %d digits, and gives %v", part, got, length, ok)
				}
			}
		}
	}
}

func TestFloatsAgreeWithStrconv(t *testing.T) {
	usual := regexp.MustCompile(`^-?([0-9]+)(?:\.([0-9]+))?$`)
	texts := rapid.OneOf(rapid.StringMatching(`-?[0-9]{1,12}(\.[0-9]{1,12})?`), rapid.StringMatching(`[-0.e9]{0,5}`))
	property.Check(t, func(r *rapid.T) {
		for _, text := range rapid.SliceOfN(texts, 50, 50).Draw(r, "texts") {
			parts := usual.FindStringSubmatch(text)
			want, _ := strconv.ParseFloat(text, 64)
			got, places, ok := Float([]byte(text + "1234567")[:len(text)])
			if ok != (parts != nil && len(parts[1]+parts[2]) <= 15) || ok && (math.Float64bits(got) != math.Float64bits(want) || places != len(parts[2])) {
				r.Fatalf("%q gives %v, %d and %v", text, got, places, ok)
			}
		}
	})
}
