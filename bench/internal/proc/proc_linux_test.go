package proc

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestStopEndsAMeasuredProcess(t *testing.T) {
	p, err := Start(exec.Command("sleep", "3600"))
	if err != nil {
		t.Fatal(err)
	}
	if used, err := p.Usage(); err != nil || used.PeakRSS == 0 {
		t.Errorf("Usage: got %+v, %v", used, err)
	}
	if err := p.Stop(); err != nil {
		t.Errorf("Stop: %v", err)
	}
	if _, err := p.Usage(); err == nil {
		t.Error("the process is still there")
	}
}

func TestStopReportsAnEarlyExit(t *testing.T) {
	p, err := Start(exec.Command("sh", "-c", "echo port in use >&2; exit 3"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(p.Output()); got != "port in use" {
		t.Errorf("Output: got %q", got)
	}
	if err := p.Stop(); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("Stop: got %v, want the exit status", err)
	}
}

func TestParseStat(t *testing.T) {
	got, err := parseStat([]byte("42 (odd) name) S 7 42 42 0 -1 4194304 90 0 0 0 100 20 3 4 20 0 1 0"))
	if want := (stat{parent: 7, cpu: 1270 * time.Millisecond}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
