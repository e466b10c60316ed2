package main

import (
	"testing"
	"time"
)

func TestTheCollectorGetsRoomByTheGarbageMade(t *testing.T) {
	const mib = 1 << 20
	for _, tt := range []struct {
		name        string
		garbage     float64
		over        time.Duration
		inUse       float64
		least, most int
	}{
		{"idle", mib, time.Minute, 2 * mib, 15, 15},
		{"one burst of calls that wait", 10 * mib, 50 * time.Millisecond, 60 * mib, 15, 17},
		{"busy", 480 * mib, 10 * time.Second, 6 * mib, 790, 800},
		{"large bodies", 9000 * mib, 10 * time.Second, 8 * mib, 800, 800},
		{"large bodies and a large heap", 9000 * mib, 10 * time.Second, 200 * mib, 100, 100},
	} {
		start := pacer{ran: time.Unix(0, 0)}
		if got := start.after(start.ran.Add(tt.over), tt.garbage).percent(tt.inUse); got < tt.least || got > tt.most {
			t.Errorf("%s: got %d%%, want %d%% to %d%%", tt.name, got, tt.least, tt.most)
		}
	}
}
