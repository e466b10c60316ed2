package sample

import (
	"testing"
	"unicode/utf8"
)

func TestTextHasTheExactSize(t *testing.T) {
	for n := range 1000 {
		if s := Text(n); len(s) != n || !utf8.ValidString(s) {
			t.Fatalf("Text(%d) = %q", n, s)
		}
	}
}
