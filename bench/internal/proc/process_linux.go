package proc

import (
	"os"
	"os/exec"
	"syscall"
)

// tether gives cmd a process group for killGroup, and has the kernel stop it
// should the benchmark die without cleaning up.
func tether(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
