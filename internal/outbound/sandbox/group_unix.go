//go:build unix

package sandbox

import (
	"os/exec"
	"syscall"
)

// ownGroup keeps a terminal's Ctrl-C from a sandbox, whose calls may yet finish.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
