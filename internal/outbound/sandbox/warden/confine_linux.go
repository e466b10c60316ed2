package warden

import (
	"errors"
	"slices"
	"unsafe"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// setLimits has the kernel stop what grows faster than the watch looks. The
// limits lie above the caps, so that the watch usually gets to name the cause.
func (w *warden) setLimits(inContainer bool) error {
	limit := func(resource int, value int64) error {
		var old unix.Rlimit
		if err := unix.Getrlimit(resource, &old); err != nil {
			return err
		}
		lowered := min(uint64(value), old.Max) //nolint:gosec // No cap is negative.
		return unix.Setrlimit(resource, &unix.Rlimit{Cur: lowered, Max: lowered})
	}
	err := errors.Join(limit(unix.RLIMIT_CORE, 0), limit(unix.RLIMIT_FSIZE, 2*w.Caps.Disk))
	if inContainer { // There the limit would count the user's processes outside it too.
		return err
	}
	return errors.Join(err, limit(unix.RLIMIT_NPROC, int64(w.Caps.TaskLimit())))
}

// confineThread takes every capability from the calling thread, and filters its system calls.
func confineThread() error {
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	machine, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	unknown := func(name string) bool { _, known := machine.SyscallNames[name]; return !known }
	filters := []seccomp.Policy{
		{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{{Action: absent, Names: slices.DeleteFunc(slices.Clone(withheld), unknown)}}},
		{DefaultAction: seccomp.ActionAllow, Syscalls: []seccomp.SyscallGroup{{
			Action:             seccomp.ActionErrno,
			NamesWithCondtions: slices.DeleteFunc(refusedUses(), func(use seccomp.NameWithConditions) bool { return unknown(use.Name) }),
		}}},
	}
	for _, policy := range filters {
		if err := seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: policy}); err != nil {
			return err
		}
	}
	return refuseOtherArchitectures(uint32(machine.ID))
}

// absent makes a call look unimplemented, so that libraries fall back on older ones.
const absent = seccomp.ActionErrno | seccomp.Action(unix.ENOSYS)

// withheld are the calls that reach other processes or rarely used parts of
// the kernel, hold memory that the watch cannot see, or hide their arguments from a filter.
var withheld = []string{
	"ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd",
	"add_key", "keyctl", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog",
	"mount", "umount2", "pivot_root", "setns", "unshare", "open_by_handle_at",
	"shmget", "msgget", "clone3", "openat2", "io_uring_setup",
}

func refusedUses() []seccomp.NameWithConditions {
	anyOf := func(argument uint32, bits uint64) seccomp.Condition {
		return seccomp.Condition{Argument: argument, Operation: seccomp.BitsSet, Value: bits}
	}
	use := func(name string, conditions ...seccomp.Condition) seccomp.NameWithConditions {
		return seccomp.NameWithConditions{Name: name, Conditions: conditions}
	}
	const (
		setID   = unix.S_ISUID | unix.S_ISGID // In a shared folder, such a file would give away Toolwicket's user.
		creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
		nonZero = 1<<64 - 1
	)
	return []seccomp.NameWithConditions{
		use("clone", anyOf(0, unix.CLONE_NEWUSER)),
		use("prlimit64", anyOf(0, nonZero), anyOf(2, nonZero)), // Setting another process's limits.
		use("chmod", anyOf(1, setID)), use("fchmod", anyOf(1, setID)), use("fchmodat", anyOf(2, setID)), use("fchmodat2", anyOf(2, setID)),
		use("creat", anyOf(1, setID)), use("mknod", anyOf(1, setID)), use("mknodat", anyOf(2, setID)),
		use("open", anyOf(1, creates), anyOf(2, setID)), use("openat", anyOf(2, creates), anyOf(3, setID)),
		// Among the newer families is AF_VSOCK, which leaves any network namespace.
		use("socket", seccomp.Condition{Argument: 0, Operation: seccomp.GreaterThan, Value: unix.AF_NETLINK}),
	}
}

// refuseOtherArchitectures closes the way around the other filters, which let
// 32-bit calls through to their default action.
func refuseOtherArchitectures(own uint32) error {
	const architectureOffset = 4
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: architectureOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: own, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
	}
	loaded := &unix.SockFprog{Len: 4, Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(loaded))); errno != 0 { //nolint:gosec // The call takes a pointer.
		return errno
	}
	return nil
}
