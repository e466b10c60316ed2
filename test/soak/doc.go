// Package soak keeps the built binary under mixed traffic, misbehaving peers and
// edits. It checks every answer, and that nothing piles up.
//
//	go test -v -timeout 0 ./test/soak -soak 30m
package soak
