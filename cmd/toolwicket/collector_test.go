package main

import "testing"

func TestTheCollectorGetsRoomByTheGarbageMade(t *testing.T) {
	const mib = 1 << 20
	for _, tt := range []struct {
		name           string
		garbage, inUse float64
		want           int
	}{
		{"idle", 0, 2 * mib, 15},
		{"many calls waiting", 2 * mib, 60 * mib, 15},
		{"busy", 24 * mib, 6 * mib, 400},
		{"large bodies", 900 * mib, 6 * mib, 800},
		{"large bodies and a large heap", 900 * mib, 200 * mib, 100},
	} {
		if got := percentFor(tt.garbage, tt.inUse); got != tt.want {
			t.Errorf("%s: got %d%%, want %d%%", tt.name, got, tt.want)
		}
	}
}
