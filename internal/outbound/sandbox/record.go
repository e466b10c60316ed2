package sandbox

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/fault"
	"github.com/toolwicket/toolwicket/internal/core/hostlist"
	"github.com/toolwicket/toolwicket/internal/core/secret"
	"github.com/toolwicket/toolwicket/internal/outbound/sandbox/warden"
)

const (
	// Far more is kept than shown, so that no secret is cut before it is masked.
	keptOutput  = 64 << 10
	shownOutput = 4 << 10
	maxRefusals = 32
)

// A Record keeps the latest of what a program has printed, fetched and been refused.
type Record struct {
	mu       sync.Mutex
	output   []byte
	refusals []Refusal
	from     string
	fetched  int64
}

// A Refusal is a host that a program did not get to.
type Refusal struct {
	Host string         `json:"host"`
	At   time.Time      `json:"at"`
	Why  *fault.Failure `json:"why,omitzero" doc:"Set if the host is listed, and the outbound guard or the network stood in the way."`
}

// Write takes a program's stderr, and never blocks it.
func (r *Record) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.output = append(r.output, text[max(0, len(text)-keptOutput):]...); len(r.output) > 2*keptOutput {
		r.output = slices.Delete(r.output, 0, len(r.output)-keptOutput)
	}
	return len(text), nil
}

// Note adds a line to the output.
func (r *Record) Note(line []byte) { _, _ = r.Write(append(slices.Clip(line), '\n')) }

// Restart forgets what an earlier run printed and fetched.
func (r *Record) Restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.output, r.fetched = nil, 0
}

// Output returns the end of what was printed.
func (r *Record) Output(masker *secret.Masker) string {
	r.mu.Lock()
	text := string(r.output)
	r.mu.Unlock()
	shown := shownOutput
	masked := masker.Text(text)
	if len(text) >= keptOutput { // Its start may be the rest of a secret.
		shown = min(shown, len(masked)/2)
	}
	return strings.TrimSpace(strings.ToValidUTF8(masked[max(0, len(masked)-shown):], ""))
}

// Fetched returns how much the program has downloaded, and from where last.
func (r *Record) Fetched() (host string, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.from, r.fetched
}

func (r *Record) received(host string, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.from, r.fetched = host, r.fetched+int64(size)
}

// Refusals returns those that still stand, given the hosts now listed, oldest first.
func (r *Record) Refusals(listed []string) []Refusal {
	routes, _ := routes(listed) // They were checked when they were listed.
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.refusals), func(refusal Refusal) bool {
		entry, _ := hostlist.Parse(refusal.Host)
		isListed := slices.ContainsFunc(routes, func(route warden.Route) bool { return route.Host == hostOf(entry) })
		return isListed == (refusal.Why == nil)
	})
}

func (r *Record) dialled(host string, err error) {
	if err != nil {
		r.refuse(host, fault.From(err))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(host)
}

func (r *Record) refuse(host string, why *fault.Failure) {
	// A program chooses the name, and a person may paste it into a shell.
	if entry, err := hostlist.Parse(host); err != nil || entry.String() != host {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(host)
	r.refusals = append(r.refusals[max(0, len(r.refusals)+1-maxRefusals):], Refusal{host, time.Now(), why})
}

func (r *Record) forget(host string) {
	r.refusals = slices.DeleteFunc(r.refusals, func(refusal Refusal) bool { return refusal.Host == host })
}
