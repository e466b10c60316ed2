//go:build !linux

package proc

import (
	"os"
	"os/exec"
)

// tether has nothing to ask for: only Linux signals a child when its parent dies.
func tether(*exec.Cmd) {}

func killGroup(leader *os.Process) { _ = leader.Kill() }
