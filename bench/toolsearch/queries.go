package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed queries/*.txt
var queryFiles embed.FS

type querySet struct {
	name    string
	queries []query
}

type query struct {
	text  string
	right []string // Any of these, as server/tool, is a hit.
}

// readQuerySets refuses a label that names no tool, which would otherwise pass for a miss.
func readQuerySets(labels []string) ([]querySet, error) {
	files, err := queryFiles.ReadDir("queries")
	if err != nil {
		return nil, err
	}
	var sets []querySet
	for _, file := range files {
		content, err := queryFiles.ReadFile("queries/" + file.Name())
		if err != nil {
			return nil, err
		}
		set := querySet{name: strings.TrimSuffix(file.Name(), ".txt")}
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
				continue
			}
			text, right, _ := strings.Cut(line, " => ")
			q := query{text, strings.Fields(right)}
			if len(q.right) == 0 || slices.ContainsFunc(q.right, func(label string) bool { return !slices.Contains(labels, label) }) {
				return nil, fmt.Errorf("%s: %q does not name listed tools", file.Name(), line)
			}
			set.queries = append(set.queries, q)
		}
		sets = append(sets, set)
	}
	return sets, nil
}
