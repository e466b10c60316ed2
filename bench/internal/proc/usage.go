package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"
)

const clockTick = 10 * time.Millisecond // USER_HZ is 100 on Linux.

// Usage is what a process and its descendants have cost since they started.
// A running sandbox is left out, as an upstream would be.
type Usage struct {
	CPU     time.Duration // user and system time, including reaped children
	RSS     int64         // bytes
	PeakRSS int64         // bytes: the sum of the kernel's high-water marks
}

// Usage reads the cost so far.
func (p *Process) Usage() (Usage, error) {
	stats, err := readStats()
	if err != nil {
		return Usage{}, err
	}
	var sum Usage
	for family := []int{p.cmd.Process.Pid}; len(family) > 0; family = family[1:] {
		pid := family[0]
		rss, peak, err := readRSS(pid)
		if err != nil {
			return Usage{}, err
		}
		sum.CPU += stats[pid].cpu
		sum.RSS, sum.PeakRSS = sum.RSS+rss, sum.PeakRSS+peak
		for other, s := range stats {
			if s.parent == pid && !s.sandbox {
				family = append(family, other)
			}
		}
	}
	return sum, nil
}

type stat struct {
	parent  int
	cpu     time.Duration
	sandbox bool
}

// readStats returns every process, by id.
func readStats() (map[int]stat, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	stats := make(map[int]stat)
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			continue // It ended meanwhile.
		}
		if stats[pid], err = parseStat(data); err != nil {
			return nil, err
		}
	}
	return stats, nil
}

func parseStat(data []byte) (stat, error) {
	// Fields are numbered as in proc(5). The second may contain spaces.
	fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:])
	if len(fields) < 15 {
		return stat{}, fmt.Errorf("short stat: %q", data)
	}
	field := func(n int) int {
		v, _ := strconv.Atoi(string(fields[n-3]))
		return v
	}
	ticks := field(14) + field(15) + field(16) + field(17)
	return stat{parent: field(4), cpu: time.Duration(ticks) * clockTick, sandbox: bytes.Contains(data, []byte(" (bwrap) "))}, nil
}

func readRSS(pid int) (now, peak int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	_, values, _ := bytes.Cut(status, []byte("VmHWM:"))
	if _, err := fmt.Sscanf(string(values), "%d kB\nVmRSS: %d kB", &peak, &now); err != nil {
		return 0, 0, fmt.Errorf("memory of process %d: %w", pid, err)
	}
	return now << 10, peak << 10, nil
}
