package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
	"time"
)

// bench is one run of the benchmark.
type bench struct {
	filter     *regexp.Regexp
	gateways   []*gateway
	rounds     int
	duration   time.Duration
	profileDir string

	dir      string              // temporary: binaries and each process's files
	programs map[*gateway]string // the executables
}

func (b *bench) run(ctx context.Context) (*report, error) {
	rep := &report{samples: make(map[cell][]figures)}
	var err error
	if rep.skipped, err = b.findPrograms(ctx); err != nil {
		return nil, err
	}
	rep.rows = b.chosenRows()
	scaleRows := b.chosenScaleRows()
	rep.started = b.chosenForToolwicket(startRow)
	withConsole := b.chosenForToolwicket(consoleRow)
	if len(rep.rows)+len(scaleRows) == 0 && !rep.started && !withConsole {
		return nil, errors.New("no row matches -run and -gateways")
	}

	for round := range b.rounds {
		for _, r := range rep.rows {
			for _, g := range rotate(b.gatewaysFor(r), round) {
				f, err := b.measure(ctx, r, g, round)
				if err != nil {
					return nil, fmt.Errorf("%s, %s: %w", r.name, g.name, err)
				}
				log.Printf("round %d/%d  %-15s %-11s %8s %s", round+1, b.rounds, r.name, g.name, number(f[r.metric]), r.metric)
				c := cell{r.name, g}
				rep.samples[c] = append(rep.samples[c], f)
			}
		}
	}
	if rep.started {
		if rep.startMS, err = b.measureStart(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", startRow, err)
		}
	}
	for _, r := range scaleRows {
		log.Printf("%s: %d connectors of %d tools, %d agents", r.name, scaleConnectors, scaleTools, scaleAgents)
		result, err := b.measureScale(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		rep.scale = append(rep.scale, result)
	}
	if withConsole {
		log.Printf("%s: %d connectors, one more of %d tools, %d audit entries", consoleRow, scaleConnectors, consoleTools, consoleEntries)
		if rep.pages, err = b.measureConsole(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", consoleRow, err)
		}
	}
	return rep, nil
}

// findPrograms builds or finds each gateway, and drops those not installed.
func (b *bench) findPrograms(ctx context.Context) (skipped []*gateway, err error) {
	b.programs = make(map[*gateway]string)
	var found []*gateway
	for _, g := range b.gateways {
		switch program, err := g.program(ctx, b.dir); {
		case errors.Is(err, errNotInstalled):
			log.Printf("skipping %s: %v", g.name, err)
			skipped = append(skipped, g)
		case err != nil:
			return nil, err
		default:
			b.programs[g] = program
			found = append(found, g)
		}
	}
	b.gateways = found
	return skipped, nil
}

func (b *bench) chosenRows() []row {
	return slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return len(b.gatewaysFor(r)) == 0 })
}

func (b *bench) chosenScaleRows() []scaleRow {
	return slices.DeleteFunc(slices.Clone(allScaleRows), func(r scaleRow) bool { return !b.chosenForToolwicket(r.name) })
}

// chosenForToolwicket reports whether to measure a row that no other gateway has.
func (b *bench) chosenForToolwicket(row string) bool {
	return b.filter.MatchString(row) && slices.Contains(b.gateways, toolwicket)
}

// gatewaysFor returns the gateways to measure on r. Toolwicket is measured on a
// row that -run leaves out if a chosen row is held against it.
func (b *bench) gatewaysFor(r row) []*gateway {
	chosen := b.filter.MatchString(r.name)
	if chosen && r.plain == "" {
		return b.gateways
	}
	needed := slices.ContainsFunc(allRows, func(other row) bool {
		return other.plain == r.name && b.filter.MatchString(other.name)
	})
	if (chosen || needed) && slices.Contains(b.gateways, toolwicket) {
		return []*gateway{toolwicket}
	}
	return nil
}

// rotate lets another gateway go first in each round.
func rotate(gateways []*gateway, round int) []*gateway {
	first := round % len(gateways)
	return slices.Concat(gateways[first:], gateways[:first])
}
