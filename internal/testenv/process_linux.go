package testenv

import (
	"fmt"
	"os"
	"strings"
)

// Memory returns a size in bytes from the process's status, such as RssAnon or VmHWM.
func (p *Process) Memory(field string) int {
	p.t.Helper()
	_, value, _ := strings.Cut(string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.ID())))(p.t)), "\n"+field+":")
	var kib int
	Must(fmt.Sscan(value, &kib))(p.t)
	return kib << 10
}

// Descriptors counts the process's open files and sockets.
func (p *Process) Descriptors() int {
	p.t.Helper()
	return len(Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.ID())))(p.t))
}
