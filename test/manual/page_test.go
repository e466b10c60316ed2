// Package manual_test holds the manual to the built binary. It runs the commands
// in each page's sh and console blocks, in order, against servers on loopback,
// and checks that every command, flag, variable and link that a page names exists.
//
// examples_test.go says what stands in for each page's examples.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

type page struct {
	name, path string
	// prose is the text outside its blocks.
	prose  string
	blocks []block
}

type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

func parsePage(name, text string) page {
	p := page{name: name, prose: fenced.ReplaceAllString(text, "")}
	for _, match := range fenced.FindAllStringSubmatch(text, -1) {
		p.blocks = append(p.blocks, block{match[1], match[2]})
	}
	return p
}

func manual(t *testing.T) (pages []page) {
	t.Helper()
	paths, err := filepath.Glob(testenv.Path(t, "docs", "*.md"))
	testenv.Check(t, err)
	for _, path := range append(paths, testenv.Path(t, "README.md"), testenv.Path(t, "SECURITY.md")) {
		text, err := os.ReadFile(path)
		testenv.Check(t, err)
		p := parsePage(filepath.Base(path), string(text))
		p.path = path
		pages = append(pages, p)
	}
	return pages
}

// script returns what a person would type of a block.
func (b block) script() (typed string) {
	switch b.language {
	case "sh", "bash", "shell":
		return b.text
	case "console":
		for line := range strings.Lines(b.text) {
			if line, prompted := strings.CutPrefix(line, "$ "); prompted || strings.HasSuffix(typed, "\\\n") {
				typed += line
			}
		}
	}
	return typed
}

// toolwicketArgs returns the arguments of a command line that runs toolwicket, in any of the manual's ways.
func toolwicketArgs(words []string) (args []string, ok bool) {
	for _, way := range []string{"toolwicket", "./toolwicket", "toolwicket-admin", "sudo toolwicket-admin", "go run ./cmd/toolwicket", "docker exec toolwicket toolwicket"} {
		if start := strings.Fields(way); len(words) >= len(start) && slices.Equal(words[:len(start)], start) {
			return words[len(start):], true
		}
	}
	return nil, false
}
