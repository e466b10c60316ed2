// Command bench measures Toolwicket, with auth, policy, masking and audit on,
// beside a bare net/http forwarder, a minimal gateway on the official Go SDK
// and nginx, if that is installed. On a quiet Linux machine with bubblewrap:
//
//	go run ./bench -postgres postgres://…           # everything
//	go run ./bench -run 'small|list' -rounds 1 -d 1s   # a quick look
//	go run ./bench -run small-json -scale=false -build ./old-build -profile /tmp/profiles
//
// It builds what it needs, prints a Markdown table of medians, and exits with 1
// if an answer is wrong or a target is missed. Each round has fresh processes,
// which take turns of 100 ms under load, so a slow spell falls on them all.
//
// Compare CPU per call, and only within one run: the load driver and the
// upstream share the machine with the gateway, which caps calls per second.
// The rows and their targets are in rows.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	b := bench{filter: regexp.MustCompile("")}
	flag.Func("run", "measure only the rows whose names match `regexp`", func(s string) (err error) {
		b.filter, err = regexp.Compile(s)
		return err
	})
	flag.BoolVar(&b.forScale, "scale", true, "also measure the SDK gateway and nginx where no target needs them")
	flag.Func("build", "also measure this other `binary` of Toolwicket; may be repeated", func(s string) error {
		program, err := filepath.Abs(s)
		b.builds = append(b.builds, &gateway{name: filepath.Base(s), program: program, args: serveArgs, ours: true})
		return err
	})
	flag.StringVar(&b.postgres, "postgres", "", "the `address` of a PostgreSQL server on which to make databases")
	flag.Func("profile", "write Toolwicket's CPU profile of each row's last round to `dir`/ROW.prof", func(s string) (err error) {
		b.profileDir, err = filepath.Abs(s)
		return err
	})
	flag.IntVar(&b.rounds, "rounds", 3, "measurements to take the median of")
	flag.DurationVar(&b.duration, "d", 2*time.Second, "how long each gateway is under load in a round")
	flag.Parse()

	if err := run(&b); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(b *bench) (err error) {
	switch {
	case runtime.GOOS != "linux":
		return errors.New("CPU and memory are read from /proc, which needs Linux")
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: choose rows with -run", flag.Arg(0))
	case b.rounds < 1 || b.duration <= 0:
		return errors.New("-rounds and -d must be positive")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	if b.profileDir != "" {
		if err := os.MkdirAll(b.profileDir, 0o750); err != nil {
			return err
		}
	}
	if b.dir, err = os.MkdirTemp("", "toolwicket-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()

	rep, err := b.run(ctx)
	if err != nil {
		return err
	}
	text, missed := rep.markdown()
	fmt.Printf("%s. Medians of %d × %s.\n\n%s", describeMachine(), b.rounds, b.duration, text)
	if missed > 0 {
		return fmt.Errorf("targets missed: %d", missed)
	}
	return nil
}
