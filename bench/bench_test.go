package main

import (
	"slices"
	"testing"
)

func TestChildrenInheritNoSettings(t *testing.T) {
	got := withoutSettings([]string{"GOGC=off", "PATH=/bin", "TOOLWICKET_URL=https://gateway.example", "GOMEMLIMIT=1GiB"})
	if want := []string{"PATH=/bin"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
